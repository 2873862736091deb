; A 32-bit pointer is declared with 64 bits on one side of a call.
; expect: 7 8
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
@tile = internal addrspace(3) global [4 x i64] undef
@pointer = global ptr @pair
define ptr addrspace(3) @next(ptr addrspace(3) %q) noinline {
  store i64 7, ptr addrspace(3) %q
  %r = getelementptr i64, ptr addrspace(3) %q, i32 1
  ret ptr addrspace(3) %r
}
define ptr addrspace(3) @pair(ptr addrspace(3) %q, {i8, ptr addrspace(3)} %s) {
  %r = extractvalue {i8, ptr addrspace(3)} %s, 1
  store i64 8, ptr addrspace(3) %r
  ret ptr addrspace(3) %q
}
define ptx_kernel void @kernel(ptr %p) {
  %second = call ptr addrspace(3) @next(ptr addrspace(3) @tile)
  %s = insertvalue {i8, ptr addrspace(3)} zeroinitializer, ptr addrspace(3) %second, 1
  %f = load volatile ptr, ptr @pointer
  %first = call ptr addrspace(3) %f(ptr addrspace(3) @tile, {i8, ptr addrspace(3)} %s)
  %both = load [2 x i64], ptr addrspace(3) %first
  store [2 x i64] %both, ptr %p
  ret void
}
