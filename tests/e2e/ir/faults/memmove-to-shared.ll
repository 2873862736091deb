; An overlapping memmove from a generic pointer to a shared one, which LLVM takes for disjoint.
; in: 0x0807060504030201 4
; expect: 0x0807060403020101
@s = internal addrspace(3) global [16 x i8] undef, align 8
define ptx_kernel void @k(ptr %p) {
  %x = load i64, ptr %p
  store i64 %x, ptr addrspace(3) @s
  %at = getelementptr i64, ptr %p, i64 1
  %n = load i64, ptr %at
  %c = icmp eq i64 %n, 4
  %from = select i1 %c, ptr addrspacecast (ptr addrspace(3) @s to ptr), ptr %p
  call void @llvm.memmove.p3.p0.i64(ptr addrspace(3) getelementptr(i8, ptr addrspace(3) @s, i64 1), ptr %from, i64 %n, i1 false)
  call void @llvm.memmove.p0.p3.i64(ptr %p, ptr addrspace(3) @s, i64 8, i1 false)
  ret void
}
