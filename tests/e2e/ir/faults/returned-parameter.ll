; The address of a kernel's parameter comes back from a call, and is then taken for a generic one.
; in: 1
; arguments: 0100000002000000
; expect: 2
define internal ptr @same(ptr %p) noinline {
  ret ptr %p
}
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i32]) align 4 %s) {
  %i = load i64, ptr %p
  %q = call ptr @same(ptr %s)
  %at = getelementptr i32, ptr %q, i64 %i
  %x = load i32, ptr %at
  store i32 %x, ptr %p
  ret void
}
