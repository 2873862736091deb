; Before sm_100, libNVVM crashes on a float that straddles two words of a variable.
; arguments: +16
; in: 0 0 0x1111111111111111 0x2222222222222222 0x3f800000 1 0x77
; expect: 0x0000111111111177 0x2222222222223f80
define ptx_kernel void @kernel(ptr noalias %o, ptr noalias readonly %p) {
entry:
  %bytes = alloca [16 x i8], align 16
  call void @llvm.memcpy(ptr align 16 %bytes, ptr align 16 %p, i64 16, i1 false)
  %at = getelementptr i64, ptr %p, i64 2
  %given = load float, ptr %at
  %nan = fcmp uno float %given, 0.0
  %real = select i1 %nan, float 1.5, float %given
  %count.at = getelementptr i64, ptr %p, i64 3
  %count = load i64, ptr %count.at
  %length = and i64 %count, 1
  %patch = getelementptr i64, ptr %p, i64 4
  %middle = getelementptr i8, ptr %bytes, i64 6
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  store float %real, ptr %middle, align 2
  call void @llvm.memcpy(ptr align 16 %bytes, ptr %patch, i64 %length, i1 false)
  %next = add nuw nsw i32 %i, 1
  %c = trunc i64 %count to i32
  %few = and i32 %c, 3
  %last = icmp eq i32 %i, %few
  br i1 %last, label %done, label %loop
done:
  call void @llvm.memcpy(ptr align 16 %o, ptr align 16 %bytes, i64 16, i1 false)
  ret void
}
