; As stores-through-choices.ll, but the other memory is the kernel's variables.
; in: 0 0 1
; expect: 7 8
define internal void @set(ptr %first, ptr %second, i1 %real, i64 %i) noinline {
  %a = alloca [64 x i8], align 8
  %b = alloca [64 x i8], align 8
  %p = select i1 %real, ptr %first, ptr %a
  %p.at = getelementptr inbounds i64, ptr %p, i64 %i
  store i64 7, ptr %p.at
  %q = select i1 %real, ptr %second, ptr %b
  %q.at = getelementptr inbounds i64, ptr %q, i64 %i
  store i64 8, ptr %q.at
  ret void
}
define ptx_kernel void @kernel(ptr %p) {
  %own = alloca [2 x i64], align 8
  call void @llvm.memcpy(ptr align 8 %own, ptr align 8 %p, i64 16, i1 0)
  %second = getelementptr i64, ptr %own, i64 1
  %third = getelementptr i64, ptr %p, i64 2
  %i = load i64, ptr %p
  %real = load i1, ptr %third
  call void @set(ptr %own, ptr %second, i1 %real, i64 %i)
  call void @llvm.memcpy(ptr align 8 %p, ptr align 8 %own, i64 16, i1 0)
  ret void
}
