; From sm_100, libNVVM finds the second address from the first, in the wrong direction.
; in: 1 11 22 33 44 55
; expect: 11
define ptx_kernel void @kernel(ptr %p) {
  %x = load i64, ptr %p
  %is_set = icmp ne i64 %x, 0
  %flag = zext i1 %is_set to i32
  %index = sub i32 0, %flag
  %middle = getelementptr inbounds i64, ptr %p, i64 3
  %left = getelementptr inbounds i64, ptr %middle, i32 %index
  %above = getelementptr inbounds [2 x i64], ptr %middle, i32 %index
  %a = load volatile i64, ptr %left
  %b = load volatile i64, ptr %above
  store i64 %b, ptr %p
  ret void
}
