; From sm_100, libNVVM takes our copy of the parameter for the parameter, and loses the store.
; arguments: 01000000000000000200000000000000
; expect: 7
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i64]) align 16 %given) {
  %flag = load i64, ptr %p
  %is_set = icmp ne i64 %flag, 5
  br i1 %is_set, label %write, label %read
write:
  %field = getelementptr inbounds i64, ptr %given, i64 0
  store i64 7, ptr %field
  br label %read
read:
  %first = load i64, ptr %given, align 16
  store i64 %first, ptr %p
  ret void
}
