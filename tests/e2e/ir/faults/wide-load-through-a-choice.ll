; Before sm_100, libNVVM aligns the variable to 16 bytes, and then loads as if all that it may choose were.
; in: 0 0 1 2
; expect: 0 4
define internal ptr @next(ptr %p) noinline {
  %next = getelementptr i64, ptr %p, i64 1
  ret ptr %next
}

define ptx_kernel void @kernel(ptr %p) {
  %own = alloca [32 x i8], align 8
  call void @llvm.memcpy(ptr align 8 %own, ptr align 8 %p, i64 32, i1 false)
  %flag = load i64, ptr %p
  %other = call ptr @next(ptr %p)
  %is_other = icmp eq i64 %flag, 0
  %chosen = select i1 %is_other, ptr %other, ptr %own
  %x = load <4 x float>, ptr %chosen, align 8
  %y = fmul <4 x float> %x, splat (float 4.0)
  store <4 x float> %y, ptr %p, align 16
  ret void
}
