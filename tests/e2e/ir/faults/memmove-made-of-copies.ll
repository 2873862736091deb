; An optimiser joins two copies into a move, here from a generic pointer to a shared one.
; in: 0x0807060504030201 1
; expect: 0x0706050403020101
@s = internal addrspace(3) global [256 x i8] undef, align 8
define ptx_kernel void @kernel(ptr %p) {
  %t = alloca [200 x i8]
  %s = addrspacecast ptr addrspace(3) @s to ptr
  %x = load i64, ptr %p
  store volatile i64 %x, ptr %s
  %at = getelementptr i64, ptr %p, i64 1
  %which = load i8, ptr %at
  %c = trunc i8 %which to i1
  %from = select i1 %c, ptr %s, ptr %p
  %to = getelementptr i8, ptr %s, i64 1
  call void @llvm.memcpy(ptr %t, ptr %from, i64 200, i1 false)
  call void @llvm.memcpy(ptr %to, ptr %t, i64 200, i1 false)
  %y = load i64, ptr %s
  store i64 %y, ptr %p
  ret void
}
