; CUDA 12.4 converts a true i1 to +1, also by way of an i32.
; in: 1
; expect: 0xbc00
define ptx_kernel void @kernel(ptr %p) {
  %n = load i64, ptr %p
  %flag = icmp ne i64 %n, 0
  %real = sitofp i1 %flag to half
  store half %real, ptr %p
  ret void
}
