; LLVM's optimiser passes the memory that a variable was copied from, which is not local.
; in: 0 0 5 7
; arguments: +16
; expect: 7
define internal i64 @pick(ptr %pair, i64 %i) noinline {
  %local = addrspacecast ptr %pair to ptr addrspace(5)
  %at = getelementptr inbounds i64, ptr addrspace(5) %local, i64 %i
  %x = load i64, ptr addrspace(5) %at
  ret i64 %x
}

define ptx_kernel void @kernel(ptr noalias %p, ptr noalias readonly %given) {
  %copy = alloca [2 x i64], align 8
  call void @llvm.memcpy(ptr align 8 %copy, ptr align 8 %given, i64 16, i1 false)
  %zero = load i64, ptr %p
  %one = add i64 %zero, 1
  %x = call i64 @pick(ptr %copy, i64 %one)
  store i64 %x, ptr %p
  ret void
}
