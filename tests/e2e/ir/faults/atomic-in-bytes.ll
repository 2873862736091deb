; An atomic in an array of bytes, through a pointer whose space is tested at run time.
; in: 1 6
; expect: 1 7 6
define internal i64 @flip(ptr %p, i64 %i) noinline {
  %q = getelementptr inbounds [8 x i8], ptr %p, i64 %i
  %old = atomicrmw xor ptr %q, i64 1 acquire
  ret i64 %old
}
@function = addrspace(1) global ptr @flip
define ptx_kernel void @kernel(ptr %p) {
  %f = load volatile ptr, ptr addrspace(1) @function
  %i = load i64, ptr %p
  %old = call i64 %f(ptr %p, i64 %i)
  %third = getelementptr i64, ptr %p, i32 2
  store i64 %old, ptr %third
  ret void
}
