; Before sm_100, libNVVM unrolls this loop, and drops its exits from 128 on.
; in: 4
; expect: 4 4
define ptx_kernel void @kernel(ptr %p) {
  %bytes = alloca [64 x i8], align 16
  %rounds = getelementptr i64, ptr %p, i64 1
  %x = load i8, ptr %p
  %count = urem i8 %x, 8
  %end = add i8 %count, 126
  br label %head
head:
  %i = phi i8 [126, %0], [%next, %body]
  %more = icmp ne i8 %i, %end
  br i1 %more, label %body, label %exit
body:
  %place = and i8 %i, 31
  %at = getelementptr inbounds i8, ptr %bytes, i8 %place
  store i64 5, ptr %at, align 1
  %before = load volatile i64, ptr %rounds
  %after = add i64 %before, 1
  store volatile i64 %after, ptr %rounds
  %next = add i8 %i, 1
  br label %head
exit:
  %far = getelementptr i64, ptr %p, i64 40
  call void @llvm.memcpy(ptr align 16 %far, ptr align 16 %bytes, i64 64, i1 0)
  ret void
}
