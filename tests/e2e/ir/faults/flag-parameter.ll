; CUDA 12.4 also reads the byte after a kernel's i1, when a phi takes it.
; in: 3
; arguments: 01
; expect: 7
define ptx_kernel void @kernel(ptr %p, i1 %flag) {
entry:
  %n = load i64, ptr %p
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %now = phi i1 [%flag, %entry], [%other, %loop]
  %other = xor i1 %now, true
  %value = select i1 %now, i64 7, i64 9
  store volatile i64 %value, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
