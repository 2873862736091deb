; From sm_100, libNVVM reads the parameter in place of the variable, as if its address were generic.
; arguments: 07000000
; expect: 7
define ptx_kernel void @kernel(ptr %p, ptr byval(i32) align 4 %given) {
  %copy = alloca i32, align 4
  call void @llvm.memcpy(ptr align 4 %copy, ptr align 4 %given, i64 4, i1 false)
  %x = load volatile i32, ptr %copy
  store i32 %x, ptr %p
  ret void
}
