; From sm_100, libNVVM reads all of %pair from the parameter that gave its first half.
; in: 7
; arguments: 0100000002000000
; expect: 0x0000000700000001
define ptx_kernel void @kernel(ptr %p, ptr byval({i32, i32}) align 8 %given) {
  %pair = alloca {i32, i32}, align 8
  %second = getelementptr i32, ptr %pair, i64 1
  %x = load i32, ptr %given, align 8
  %y = load i32, ptr %p
  store i32 %x, ptr %pair, align 8
  store i32 %y, ptr %second
  %both = load i64, ptr %pair
  store i64 %both, ptr %p
  ret void
}
