; An instruction that cannot be reached may be its own operand, which no rule may follow for ever.
; in: 5 7
; expect: 7 7
define ptx_kernel void @kernel(ptr %p) {
entry:
  %wide = load i128, ptr %p, align 16
  %high = lshr i128 %wide, 64
  %word = trunc i128 %high to i64
  store i64 %word, ptr %p
  ret void
dead:
  %own = lshr i128 %own, %wide
  br label %dead
}
