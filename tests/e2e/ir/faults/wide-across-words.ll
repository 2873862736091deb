; CUDA 12.4 crashes on an i128 that straddles the words of a variable.
; arguments: +16
; in: 0 0 0 0 0 0x1111000000000000 0x2222222222222222 0x333333333333
; expect: 0x2222222222221111 0x3333333333332222
define ptx_kernel void @kernel(ptr noalias %p, ptr noalias readonly %in) {
  %bytes = alloca [64 x i8], align 8
  call void @llvm.memcpy(ptr align 8 %bytes, ptr align 8 %in, i64 64, i1 false)
  %middle = getelementptr i8, ptr %bytes, i64 30
  %wide = load i128, ptr %middle, align 2
  store i128 %wide, ptr %p
  ret void
}
