; From sm_100, CUDA 13.2 drops the mask that takes the low byte of a read-only i16.
; arguments: +16
; in: 0 0 0x1234
; expect: 0x34 0x12
define ptx_kernel void @kernel(ptr noalias %out, ptr noalias readonly %in) {
  %x = load i16, ptr %in
  %low = and i16 %x, 255
  %high = lshr i16 %x, 8
  store i16 %low, ptr %out
  %second = getelementptr i64, ptr %out, i32 1
  store i16 %high, ptr %second
  ret void
}
