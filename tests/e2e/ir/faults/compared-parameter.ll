; LLVM's back end crashes on comparing the address of a parameter that is only read.
; in: 1
; arguments: 01000000000000000200000000000000
; expect: 2 0
define ptx_kernel void @kernel(ptr %p, ptr byval([2 x i64]) align 8 %given) {
  %index = load i64, ptr %p
  %at = getelementptr inbounds i64, ptr %given, i64 %index
  %x = load i64, ptr %at
  %second = getelementptr inbounds i64, ptr %p, i64 1
  %other = load ptr, ptr %second
  %same = icmp eq ptr %at, %other
  %flag = zext i1 %same to i64
  store i64 %x, ptr %p
  store i64 %flag, ptr %second
  ret void
}
