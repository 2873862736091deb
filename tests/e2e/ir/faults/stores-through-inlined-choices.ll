; stores-through-choices.ll with a small-buffer container: there is a choice only after inlining.
; in: 0 0 1
; expect: 7 8
define internal void @point(ptr %container, ptr %buffer) {
  store ptr %buffer, ptr %container
  ret void
}

define internal void @put(ptr %container, i64 %i, i64 %x) {
  %buffer = load ptr, ptr %container
  %at = getelementptr inbounds i64, ptr %buffer, i64 %i
  store i64 %x, ptr %at
  ret void
}

define internal void @set(ptr %first, ptr %second, i1 %real, i64 %i) noinline {
  %a = alloca [64 x i8], align 8
  %b = alloca [64 x i8], align 8
  %p = alloca ptr
  %q = alloca ptr
  call void @point(ptr %p, ptr %a)
  call void @point(ptr %q, ptr %b)
  br i1 %real, label %choose, label %write
choose:
  call void @point(ptr %p, ptr %first)
  call void @point(ptr %q, ptr %second)
  br label %write
write:
  call void @put(ptr %p, i64 %i, i64 7)
  call void @put(ptr %q, i64 %i, i64 8)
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
