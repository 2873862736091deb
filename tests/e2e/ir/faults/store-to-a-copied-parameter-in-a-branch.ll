; libNVVM takes a variable of the parameter's type for the parameter, and loses the store.
; arguments: 01000000000000000200000000000000
; expect: 7
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i64]) align 16 %given) {
  %copy = alloca [2 x i64], align 16
  call void @llvm.memcpy(ptr align 16 %copy, ptr align 16 %given, i64 16, i1 false)
  %index = load i64, ptr %p
  %is_inside = icmp ne i64 %index, 2
  br i1 %is_inside, label %write, label %read
write:
  %at = getelementptr inbounds i64, ptr %copy, i64 %index
  store i64 7, ptr %at
  br label %read
read:
  %first = load i64, ptr %copy, align 16
  store i64 %first, ptr %p
  ret void
}
