; A store of <4 x half> through a 32-bit shared pointer.
; in: 0x1122334455667788
; expect: 0x1122334455667788 0x7788
target datalayout = "e-p3:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
@smem = internal addrspace(3) global [4096 x i8] undef, align 16
define ptx_kernel void @kernel(ptr addrspace(1) %p) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %o = shl i32 %t, 4
  %v = load <4 x half>, ptr addrspace(1) %p, align 16
  %q = getelementptr inbounds i8, ptr addrspace(3) @smem, i32 %o
  store <4 x half> %v, ptr addrspace(3) %q, align 16
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %w = load i16, ptr addrspace(3) %q, align 8
  %out = getelementptr i64, ptr addrspace(1) %p, i32 1
  store i16 %w, ptr addrspace(1) %out
  ret void
}
