; Before sm_100, libNVVM cannot select this in a function that it may not optimise.
; in: 1 1
; expect: 0
define internal i1 @difference(i1 %a, i1 %b) noinline optnone {
  %pair = call {i1, i1} @llvm.usub.with.overflow(i1 %a, i1 %b)
  %borrows = extractvalue {i1, i1} %pair, 1
  %exact = sub nuw i1 %a, %b
  %r = select i1 %borrows, i1 %a, i1 %exact
  ret i1 %r
}
define ptx_kernel void @kernel(ptr %p) {
  %q = getelementptr i64, ptr %p, i64 1
  %a = load i1, ptr %p
  %b = load i1, ptr %q
  %r = call i1 @difference(i1 %a, i1 %b)
  store i1 %r, ptr %p
  ret void
}
