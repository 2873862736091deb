; The lanes lie 5 bytes apart, where the elements of an array would lie 8.
; in: 0x0807060504030201 0x100f0e0d0c0b0a09 0x1817161514131211 2
; expect: 0x0f0e0d0c0b
define ptx_kernel void @kernel(ptr %words) {
  %at = getelementptr i64, ptr %words, i64 3
  %given = load i32, ptr %at
  %frozen = freeze i32 %given
  %index = and i32 %frozen, 3
  %vector = load <4 x i40>, ptr %words, align 8
  %lane = extractelement <4 x i40> %vector, i32 %index
  %wide = zext i40 %lane to i64
  store i64 %wide, ptr %words
  ret void
}
