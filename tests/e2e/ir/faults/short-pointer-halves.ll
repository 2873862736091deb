; Two halves are stored side by side, through a 32-bit pointer into shared memory.
; in: 0x40003c00
; expect: 0x40003c00 0x44004600 0x48004a00
target datalayout = "e-p3:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
@shared = internal addrspace(3) global [64 x i32] undef, align 16
define ptx_kernel void @kernel(ptr addrspace(1) %p) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr inbounds i32, ptr addrspace(3) @shared, i32 %thread
  %v = load <2 x half>, ptr addrspace(1) %p
  %twice = fadd contract <2 x half> %v, %v
  %a = extractelement <2 x half> %twice, i32 0
  %b = extractelement <2 x half> %twice, i32 1
  %a2 = fadd contract half %a, %b
  store half %a2, ptr addrspace(3) %slot, align 4
  %s2 = getelementptr inbounds half, ptr addrspace(3) %slot, i32 1
  store half %b, ptr addrspace(3) %s2
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %bits = load volatile i32, ptr addrspace(3) @shared
  %second = getelementptr i64, ptr addrspace(1) %p, i32 1
  store i32 %bits, ptr addrspace(1) %second
  %again = load <2 x half>, ptr addrspace(3) %slot
  %fourfold = fadd contract <2 x half> %again, %again
  %third = getelementptr i64, ptr addrspace(1) %p, i32 2
  store <2 x half> %fourfold, ptr addrspace(1) %third
  ret void
}
