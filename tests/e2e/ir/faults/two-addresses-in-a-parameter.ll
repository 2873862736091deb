; From sm_100, CUDA 13.2 breaks the module on comparing two addresses in a parameter.
; in: 1 2
; arguments: 0100000002000000
; expect: 1
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i32]) align 4 %given) {
  %i = load i64, ptr %p
  %second = getelementptr inbounds i64, ptr %p, i64 1
  %j = load i64, ptr %second
  %left = getelementptr i8, ptr %given, i64 %i
  %right = getelementptr i32, ptr %given, i64 %j
  %is_before = icmp ult ptr %left, %right
  %flag = zext i1 %is_before to i64
  store i64 %flag, ptr %p
  ret void
}
