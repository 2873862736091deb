; LLVM's optimiser narrows the counter, and leaves poison where it was the lane's index.
; expect: 0x00010007
define ptx_kernel void @kernel(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %lane = urem i32 %i, 2
  %pair = insertelement <2 x i32> <i32 7, i32 8>, i32 %i, i32 %lane
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 2
  br i1 %more, label %loop, label %exit
exit:
  %narrow = trunc <2 x i32> %pair to <2 x i16>
  store <2 x i16> %narrow, ptr %p
  ret void
}
