; The amount is 2^32 + 1, so both guards give zero.
; in: 6 0x100000001
; expect: 0 0
define ptx_kernel void @kernel(ptr %words) {
  %second = getelementptr i64, ptr %words, i64 1
  %x = load i64, ptr %words
  %n = load i64, ptr %second
  %fits = icmp ult i64 %n, 64
  %left = shl i64 %x, %n
  %right = lshr i64 %x, %n
  %left.or.zero = select i1 %fits, i64 %left, i64 0
  %right.or.zero = select i1 %fits, i64 %right, i64 0
  store i64 %left.or.zero, ptr %words
  store i64 %right.or.zero, ptr %second
  ret void
}
