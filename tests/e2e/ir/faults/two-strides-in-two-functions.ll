; From sm_100, libNVVM inlines both, and takes words[i + 1] for the neighbour of pairs[i].
; in: 2
; expect: 14 13
@table = addrspace(1) global [6 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15], align 16
define internal i32 @pair(i64 %i) {
  %at = getelementptr inbounds [2 x i32], ptr addrspace(1) @table, i64 %i
  %x = load i32, ptr addrspace(1) %at, align 8
  ret i32 %x
}
define internal i32 @word(i64 %i) {
  %at = getelementptr inbounds i32, ptr addrspace(1) @table, i64 %i
  %next = getelementptr inbounds i8, ptr addrspace(1) %at, i64 4
  %x = load i32, ptr addrspace(1) %next, align 4
  ret i32 %x
}
define ptx_kernel void @kernel(ptr %p) {
  %i = load i32, ptr %p
  %wide = zext i32 %i to i64
  %a = call i32 @pair(i64 %wide)
  %b = call i32 @word(i64 %wide)
  %second = getelementptr inbounds i64, ptr %p, i64 1
  store i32 %a, ptr %p
  store i32 %b, ptr %second
  ret void
}
