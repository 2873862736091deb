; From sm_100, libNVVM takes words[i + 1] for the neighbour of pairs[i], and loads them together.
; in: 2 0 0x1100000010 0x1300000012 0x1500000014
; expect: 0x14 0x13
define ptx_kernel void @kernel(ptr %p) {
  %i = load i32, ptr %p
  %wide = zext i32 %i to i64
  %table = getelementptr inbounds i8, ptr %p, i64 16
  %pair = getelementptr inbounds [2 x i32], ptr %table, i64 %wide
  %word = getelementptr inbounds i32, ptr %table, i64 %wide
  %next = getelementptr inbounds i8, ptr %word, i64 4
  %a = load i32, ptr %pair, align 8
  %b = load i32, ptr %next, align 4
  %second = getelementptr inbounds i64, ptr %p, i64 1
  store i32 %a, ptr %p
  store i32 %b, ptr %second
  ret void
}
