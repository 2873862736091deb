; From sm_100, libNVVM loads the word as if it were aligned.
; arguments: 0000 03000400
; expect: 0x00040003
define internal i32 @join([2 x i16] %pair) noinline {
  %low = extractvalue [2 x i16] %pair, 0
  %high = extractvalue [2 x i16] %pair, 1
  %first = insertelement <2 x i16> poison, i16 %low, i32 0
  %both = insertelement <2 x i16> %first, i16 %high, i32 1
  %word = bitcast <2 x i16> %both to i32
  ret i32 %word
}

define ptx_kernel void @kernel(ptr %p, i16 %before, ptr byval([2 x i16]) align 2 %given) {
  %copy = alloca [2 x i16], align 4
  %word = load i32, ptr %given, align 2
  store i32 %word, ptr %copy, align 4
  %pair = load [2 x i16], ptr %copy, align 2
  %joined = call i32 @join([2 x i16] %pair)
  store i32 %joined, ptr %p
  ret void
}
