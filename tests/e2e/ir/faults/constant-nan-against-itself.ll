; The mean of nothing is a NaN. Before sm_100, libNVVM finds it equal to itself.
; expect: 1
define ptx_kernel void @kernel(ptr %p) {
  %slot = alloca float
  store float 0.0, ptr %slot
  %zero = load float, ptr %slot
  %x = fdiv float %zero, %zero
  %is_nan = fcmp une float %x, %x
  %flag = zext i1 %is_nan to i64
  store i64 %flag, ptr %p
  ret void
}
