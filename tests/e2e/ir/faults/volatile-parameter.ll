; A volatile load from a kernel's parameter, here after inlining, is no valid PTX.
; arguments: 0102030405060708
; expect: 0x0807060504030201 2
define internal i8 @second(ptr %bytes) {
  %at = getelementptr i8, ptr %bytes, i64 1
  %x = load volatile i8, ptr %at
  ret i8 %x
}
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i32]) align 4 %s) {
  call void @llvm.memcpy(ptr %p, ptr %s, i64 8, i1 true)
  %x = call i8 @second(ptr %s)
  %q = getelementptr i64, ptr %p, i64 1
  store i8 %x, ptr %q
  ret void
}
