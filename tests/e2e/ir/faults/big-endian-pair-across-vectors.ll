; LLVM's back end loads bytes 0 and 1 as a vector, and then bytes 1 and 2 from that vector's address.
; in: 0 0 0x332211
; arguments: +16
; expect: 0x2233 0x11
define ptx_kernel void @kernel(ptr noalias %p, ptr noalias %bytes) {
  %second = getelementptr inbounds i8, ptr %bytes, i64 1
  %third = getelementptr inbounds i8, ptr %bytes, i64 2
  %a = load i8, ptr %bytes, align 2
  %b = load i8, ptr %second
  %c = load i8, ptr %third, align 2
  %high = zext i8 %b to i16
  %low = zext i8 %c to i16
  %shifted = shl i16 %high, 8
  %pair = or i16 %shifted, %low
  %next = getelementptr inbounds i64, ptr %p, i64 1
  store i16 %pair, ptr %p
  store i8 %a, ptr %next
  ret void
}
