; Before sm_100, libNVVM cuts a read-only load to 48 bits, and crashes on it.
; in: 0 0 0 0 1 2 3 4
; arguments: +32
; expect: 1 2 3 0
define ptx_kernel void @kernel(ptr %p, ptr noalias %given) {
  %copy = alloca [2 x {i8, double}], align 16
  call void @llvm.memcpy(ptr align 16 %copy, ptr align 16 %given, i64 32, i1 false)
  %last = getelementptr inbounds i16, ptr %copy, i32 12
  %index = sub i32 0, 1
  %at = getelementptr inbounds i16, ptr %last, i32 %index
  store volatile double 0.0, ptr %at, align 2
  call void @llvm.memcpy(ptr %p, ptr %copy, i64 32, i1 false)
  ret void
}
