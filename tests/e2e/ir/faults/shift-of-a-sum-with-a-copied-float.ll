; From sm_100, CUDA 13.0 reads the floats back as halves of the copied words, and drops the shift.
; in: 0x1000 5 0x80000000
; expect: 0x1000 5 0x30
define ptx_kernel void @k(ptr %p) {
  %to = getelementptr i64, ptr %p, i64 8
  call void @llvm.memcpy(ptr align 16 %to, ptr align 16 %p, i64 16, i1 0)
  %v = load <4 x float>, ptr %to, align 16
  %f = extractelement <4 x float> %v, i32 0
  %low = bitcast float %f to i32
  %third = getelementptr i64, ptr %p, i64 2
  %far = getelementptr i64, ptr %p, i64 12
  %y = fadd <4 x float> %v, %v
  %word = load i32, ptr %third
  %small = lshr i32 %word, 20
  %sum = add i32 %small, %low
  %s = ashr i32 %sum, 7
  store i32 %s, ptr %third
  store <4 x float> %y, ptr %far
  ret void
}
