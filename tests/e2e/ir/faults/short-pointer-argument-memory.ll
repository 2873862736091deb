; A 32-bit pointer is passed as an integer, and the call then no longer writes only through pointers.
; in: 5
; expect: 6
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-n16:32:64"
@tile = internal addrspace(3) global [8 x i64] undef
define internal void @set(ptr addrspace(3) %at) noinline nounwind willreturn memory(argmem: write) {
  store i64 6, ptr addrspace(3) %at
  ret void
}
define ptx_kernel void @kernel(ptr %p) {
  %i = load i64, ptr %p
  %at = getelementptr i64, ptr addrspace(3) @tile, i64 %i
  store i64 1, ptr addrspace(3) %at
  call void @set(ptr addrspace(3) %at)
  %r = load i64, ptr addrspace(3) %at
  store i64 %r, ptr %p
  ret void
}
