; Before sm_100, libNVVM loads the word as a vector of halves, and cannot split it.
; in: 0 0 0x3c007e003c007e00 0x7e00
; arguments: +16
; expect: 0x00003c0000003c00 0x3c00
define ptx_kernel void @kernel(ptr noalias %p, ptr noalias readonly %q) {
  %wide = load i128, ptr %q, align 16
  %bits = trunc i128 %wide to i80
  %halves = bitcast i80 %bits to <5 x half>
  %is_nan = fcmp uno <5 x half> %halves, zeroinitializer
  %marks = select <5 x i1> %is_nan, <5 x half> splat (half 1.0), <5 x half> zeroinitializer
  store <5 x half> %marks, ptr %p, align 8
  ret void
}
