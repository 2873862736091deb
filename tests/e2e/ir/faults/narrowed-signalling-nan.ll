; Only the lowest bit of each NaN's payload is set. Narrowed, it is a quiet NaN and no infinity.
; expect: 0x7fc00000 0x7e00
define internal float @narrow_double(i64 %bits) {
  %wide = bitcast i64 %bits to double
  %narrow = fptrunc double %wide to float
  ret float %narrow
}

define internal half @narrow_float(i32 %bits) {
  %wide = bitcast i32 %bits to float
  %narrow = fptrunc float %wide to half
  ret half %narrow
}

define ptx_kernel void @kernel(ptr %output) {
  %single = call float @narrow_double(i64 u0x7FF0000000000001)
  %single.bits = bitcast float %single to i32
  %single.class = and i32 %single.bits, u0x7FC00000
  store i32 %single.class, ptr %output

  %half = call half @narrow_float(i32 u0x7F800001)
  %half.bits = bitcast half %half to i16
  %half.class = and i16 %half.bits, u0x7E00
  %second = getelementptr i64, ptr %output, i64 1
  store i16 %half.class, ptr %second
  ret void
}
