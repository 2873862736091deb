; From sm_100, CUDA 13.2 breaks a module whose kernel writes a parameter and never reads it.
; in: 5
; arguments: 00000000000000000000000000000000
; expect: 6
define ptx_kernel void @kernel(ptr %p, ptr byval([16 x i8]) align 16 %scratch) {
  %n = load i64, ptr %p
  call void @llvm.memcpy(ptr %scratch, ptr %p, i64 %n, i1 false)
  %next = add i64 %n, 1
  store i64 %next, ptr %p
  ret void
}
