; The parameter's address goes through memory, and the store goes to the buffer instead.
; in: 0 1
; arguments: 00000000000000000000000000000000
; expect: 7 8
define ptx_kernel void @kernel(ptr %words, ptr byval([16 x i8]) align 16 %parameter) {
  %slot = alloca ptr
  store ptr %parameter, ptr %slot
  %loaded = load ptr, ptr %slot
  %choice.at = getelementptr i64, ptr %words, i64 1
  %choice = load i64, ptr %choice.at
  %takes_buffer = icmp ne i64 %choice, 0
  %chosen = select i1 %takes_buffer, ptr %words, ptr %loaded
  store <4 x i32> <i32 7, i32 0, i32 8, i32 0>, ptr %chosen, align 8
  ret void
}
