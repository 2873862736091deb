; Neither function returns, and neither says so. The loops after their calls are dead.
; in: 0 5
; expect: 7 5
declare void @llvm.trap()

define internal i64 @spin() noinline {
  br label %again
again:
  br label %again
}

define internal void @fail() {
  call void @llvm.trap()
  unreachable
}

define internal void @give_up() noinline {
  call void @fail()
  ret void
}

define ptx_kernel void @kernel(ptr %words) {
  %choice = load i64, ptr %words
  switch i64 %choice, label %done [i64 1, label %spin  i64 2, label %trap]
spin:
  %unused = call i64 @spin()
  br label %read
trap:
  call void @give_up()
  br label %read
read:
  %i = phi i32 [0, %spin], [0, %trap], [%next, %read]
  %at = getelementptr i64, ptr %words, i32 %i
  %word = load volatile i64, ptr %at
  %next = add i32 %i, 1
  %is_last = icmp eq i64 %word, 5
  br i1 %is_last, label %done, label %read
done:
  store i64 7, ptr %words
  ret void
}
