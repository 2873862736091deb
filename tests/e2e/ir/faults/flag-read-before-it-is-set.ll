; libNVVM makes an i1 of a variable with two values, and then lets the store overtake the load.
; in: 1
; expect: 128000408
@seen = internal global i32 0
@word = internal global i64 0
@triple = internal global [3 x i32] [i32 1, i32 2, i32 3], align 4
define ptx_kernel void @kernel(ptr %p) {
  %copy = alloca [3 x i32], align 4
  call void @llvm.lifetime.start.p0(ptr %copy)
  %unused = load volatile i64, ptr @word
  %old = load i32, ptr @seen
  store i32 1, ptr @seen
  call void @llvm.memcpy(ptr align 4 %copy, ptr align 4 @triple, i64 12, i1 true)
  %was_seen = trunc i32 %old to i1
  %result = select i1 %was_seen, i64 28, i64 24
  %sum = load i64, ptr %p
  %turned = call i64 @llvm.fshl.i64(i64 %sum, i64 %sum, i64 7)
  %product = mul i64 %turned, 1000003
  %next = add i64 %product, %result
  store i64 %next, ptr %p
  ret void
}
