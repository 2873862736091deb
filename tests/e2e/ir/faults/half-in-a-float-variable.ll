; Before sm_100, libNVVM cannot select what it makes of a half and a float in one variable.
; in: 1 0x40000000
; expect: 0x3c00
define ptx_kernel void @kernel(ptr %p) {
  %word = alloca float
  %second = getelementptr i64, ptr %p, i64 1
  %before = load float, ptr %second
  %flag = load i1, ptr %p
  %c = fcmp ord float %before, 0.0
  %h = select i1 %flag, half 1.0, half 0.0
  store half %h, ptr %word, align 4
  br i1 %c, label %done, label %again
again:
  store float %before, ptr %word
  br label %done
done:
  %after = load i32, ptr %word
  %low = trunc i32 %after to i16
  store i16 %low, ptr %p
  ret void
}
