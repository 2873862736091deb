; Before sm_100, libNVVM makes one store of these, and cannot select it.
; in: 2
; expect: 0x4000400040004000 0x4000400040004000
define ptx_kernel void @kernel(ptr %p) {
  %x = load i64, ptr %p
  %h = sitofp i64 %x to half
  store half %h, ptr %p, align 16
  %p1 = getelementptr inbounds half, ptr %p, i64 1
  store half %h, ptr %p1
  %p2 = getelementptr inbounds half, ptr %p, i64 2
  store half %h, ptr %p2
  %p3 = getelementptr inbounds half, ptr %p, i64 3
  store half %h, ptr %p3
  %p4 = getelementptr inbounds half, ptr %p, i64 4
  store half %h, ptr %p4
  %p5 = getelementptr inbounds half, ptr %p, i64 5
  store half %h, ptr %p5
  %p6 = getelementptr inbounds half, ptr %p, i64 6
  store half %h, ptr %p6
  %p7 = getelementptr inbounds half, ptr %p, i64 7
  store half %h, ptr %p7
  ret void
}
