; A kernel's byval parameter is copied to the stack field by field, so a union loses bytes.
; arguments: 000102030405060708090a0b0c0d0e0f
; expect: 0x07060504
define internal i32 @second(ptr %u) noinline {
  store i32 0, ptr %u
  %at = getelementptr i8, ptr %u, i64 4
  %x = load i32, ptr %at
  ret i32 %x
}
define ptx_kernel void @kernel(ptr %p, ptr byval({i32, double}) align 8 %u) {
  %x = call i32 @second(ptr %u)
  store i32 %x, ptr %p
  ret void
}
