; Before sm_100 too, libNVVM can read a whole word from the parameter that gave its first byte.
; in: 0x1111111111111111 2 0x2222
; arguments: 7777777777777777
; expect: 0x1111111111112277
define ptx_kernel void @kernel(ptr %p, ptr byval([8 x i8]) align 8 %given) {
  %bytes = alloca [8 x i8], align 8
  call void @llvm.memcpy(ptr align 8 %bytes, ptr align 8 %p, i64 8, i1 false)
  %length.at = getelementptr i64, ptr %p, i64 1
  %given.length = load i64, ptr %length.at
  %length = and i64 %given.length, 7
  %patch = getelementptr i64, ptr %p, i64 2
  call void @llvm.memcpy(ptr align 8 %bytes, ptr align 4 %patch, i64 %length, i1 false)
  %first = load i8, ptr %given, align 8
  store i8 %first, ptr %bytes, align 8
  call void @llvm.memcpy(ptr align 8 %p, ptr align 8 %bytes, i64 8, i1 false)
  ret void
}
