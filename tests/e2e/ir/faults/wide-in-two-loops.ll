; CUDA 12.4 can hang on an i128 that goes round a loop with two entries.
; in: 3 1 5 6
; expect: 3 1 6 5
define ptx_kernel void @kernel(ptr %p) {
entry:
  %at = getelementptr i64, ptr %p, i64 2
  %rounds = load i64, ptr %p
  %way = getelementptr i64, ptr %p, i64 1
  %flag = load i1, ptr %way
  %first = load i128, ptr %at
  br i1 %flag, label %a, label %b
a:
  %left.a = phi i64 [%rounds, %entry], [%less.b, %b]
  %old.a = phi i128 [%first, %entry], [%new.b, %b]
  %new.a = call i128 @llvm.fshl(i128 %old.a, i128 %old.a, i128 64)
  %less.a = sub i64 %left.a, 1
  %done.a = icmp eq i64 %less.a, 0
  br i1 %done.a, label %exit, label %b
b:
  %left.b = phi i64 [%rounds, %entry], [%less.a, %a]
  %old.b = phi i128 [%first, %entry], [%new.a, %a]
  %new.b = call i128 @llvm.fshl(i128 %old.b, i128 %old.b, i128 64)
  %less.b = sub i64 %left.b, 1
  %done.b = icmp eq i64 %less.b, 0
  br i1 %done.b, label %exit, label %a
exit:
  %last = phi i128 [%new.a, %a], [%new.b, %b]
  store i128 %last, ptr %at
  ret void
}
