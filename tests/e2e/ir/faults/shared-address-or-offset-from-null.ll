; LLVM's back end crashes on this choice, which its optimiser makes after a test for null.
; in: 1 9
; expect: 5
@words = internal addrspace(3) global [8 x i64] undef, align 16
define ptx_kernel void @kernel(ptr %p) {
  %i = load i32, ptr %p
  %shared = getelementptr inbounds i64, ptr addrspace(3) @words, i32 %i
  store volatile i64 5, ptr addrspace(3) %shared
  %word = addrspacecast ptr addrspace(3) %shared to ptr
  %is_null = icmp eq ptr %word, null
  %offset = getelementptr i64, ptr null, i32 %i
  %further = getelementptr i8, ptr %offset, i64 8
  %chosen = select i1 %is_null, ptr %further, ptr %word
  %x = load i64, ptr %chosen
  store i64 %x, ptr %p
  ret void
}
