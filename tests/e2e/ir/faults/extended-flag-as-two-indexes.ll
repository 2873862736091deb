; negated-flag-as-two-indexes.ll before sm_100, where the index must be an extension.
; in: 1 11 22 33 44 55
; expect: 11
define ptx_kernel void @kernel(ptr %p) {
  %x = load i64, ptr %p
  %is_set = trunc i64 %x to i1
  %index = sext i1 %is_set to i32
  %middle = getelementptr inbounds i8, ptr %p, i64 24
  %left = getelementptr inbounds [8 x i8], ptr %middle, i32 %index
  %above = getelementptr inbounds [16 x i8], ptr %middle, i32 %index
  %a = load volatile i64, ptr %left
  %b = load volatile i64, ptr %above
  store i64 %b, ptr %p
  ret void
}
