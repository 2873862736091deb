; Before sm_100, libNVVM inlines this, cuts a read-only load to 48 bits, and crashes on it.
; in: 0 0 0 0 1 2 3 4
; arguments: +32
; expect: 1 2 0x0007000000000003 4
define internal void @set(ptr %copy) {
  %at = getelementptr inbounds i8, ptr %copy, i64 22
  store volatile i16 7, ptr %at, align 2
  ret void
}

define ptx_kernel void @kernel(ptr %p, ptr noalias %given) {
  %copy = alloca [32 x i8], align 16
  call void @llvm.memcpy(ptr align 16 %copy, ptr align 16 %given, i64 32, i1 false)
  call void @set(ptr %copy)
  call void @llvm.memcpy(ptr %p, ptr %copy, i64 32, i1 false)
  ret void
}
