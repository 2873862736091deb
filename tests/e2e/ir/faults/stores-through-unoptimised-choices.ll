; stores-through-choices.ll as a front end writes it: the pointers are variables, and nothing selects.
; in: 0 0 1
; expect: 7 8
define internal void @set(ptr %first, ptr %second, i1 %real, i64 %i) noinline {
  %a = alloca [64 x i8], align 8
  %b = alloca [64 x i8], align 8
  %p.variable = alloca ptr
  %q.variable = alloca ptr
  store ptr %a, ptr %p.variable
  store ptr %b, ptr %q.variable
  br i1 %real, label %choose, label %write
choose:
  store ptr %first, ptr %p.variable
  store ptr %second, ptr %q.variable
  br label %write
write:
  %p = load ptr, ptr %p.variable
  %p.at = getelementptr inbounds i64, ptr %p, i64 %i
  store i64 7, ptr %p.at
  %q = load ptr, ptr %q.variable
  %q.at = getelementptr inbounds i64, ptr %q, i64 %i
  store i64 8, ptr %q.at
  ret void
}
define ptx_kernel void @kernel(ptr %p) {
  %second = getelementptr i64, ptr %p, i64 1
  %third = getelementptr i64, ptr %p, i64 2
  %i = load i64, ptr %p
  %real = load i1, ptr %third
  call void @set(ptr %p, ptr %second, i1 %real, i64 %i)
  ret void
}
