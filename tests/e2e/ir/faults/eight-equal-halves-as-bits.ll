; Before sm_100, libNVVM sees halves in these bits, makes one store of them, and cannot select it.
; in: 2
; expect: 0x4000400040004000 0x4000400040004000
define ptx_kernel void @kernel(ptr %p) {
  %x = load i64, ptr %p
  %h = sitofp i64 %x to half
  %bits = bitcast half %h to i16
  store i16 %bits, ptr %p, align 16
  %p1 = getelementptr inbounds i16, ptr %p, i64 1
  store i16 %bits, ptr %p1
  %p2 = getelementptr inbounds i16, ptr %p, i64 2
  store i16 %bits, ptr %p2
  %p3 = getelementptr inbounds i16, ptr %p, i64 3
  store i16 %bits, ptr %p3
  %p4 = getelementptr inbounds i16, ptr %p, i64 4
  store i16 %bits, ptr %p4
  %p5 = getelementptr inbounds i16, ptr %p, i64 5
  store i16 %bits, ptr %p5
  %p6 = getelementptr inbounds i16, ptr %p, i64 6
  store i16 %bits, ptr %p6
  %p7 = getelementptr inbounds i16, ptr %p, i64 7
  store i16 %bits, ptr %p7
  ret void
}
