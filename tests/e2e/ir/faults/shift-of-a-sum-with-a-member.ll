; From sm_100, CUDA 13.0 takes the copied pair for the lanes of a word, and drops the shift.
; in: 0x1000 5 0x80000000
; expect: 0x80000000 5 0x30
define ptx_kernel void @kernel(ptr %p) {
  %pair = alloca {i32, i32}, align 8
  call void @llvm.memcpy(ptr align 8 %pair, ptr align 8 %p, i64 8, i1 0)
  %first = load i32, ptr %pair
  %third = getelementptr i64, ptr %p, i64 2
  %word = load i32, ptr %third
  store i32 %word, ptr %pair
  %small = lshr i32 %word, 20
  %sum = add i32 %small, %first
  %shifted = ashr i32 %sum, 7
  store i32 %shifted, ptr %third
  call void @llvm.memcpy(ptr align 8 %p, ptr align 8 %pair, i64 8, i1 0)
  ret void
}
