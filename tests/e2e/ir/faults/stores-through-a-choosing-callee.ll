; stores-through-choices.ll with the choice in a function, whose arguments are each a variable once.
; in: 0 0 1
; expect: 7 8
define internal void @put(i1 %takes_first, ptr %first, ptr %second, i64 %i, i64 %x) {
  %p = select i1 %takes_first, ptr %first, ptr %second
  %at = getelementptr inbounds i64, ptr %p, i64 %i
  store i64 %x, ptr %at
  ret void
}

define internal void @set(ptr %first, ptr %second, i1 %real, i64 %i) noinline {
  %a = alloca [64 x i8], align 8
  %b = alloca [64 x i8], align 8
  %unreal = xor i1 %real, true
  call void @put(i1 %real, ptr %first, ptr %a, i64 %i, i64 7)
  call void @put(i1 %unreal, ptr %b, ptr %second, i64 %i, i64 8)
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
