; LLVM's back end subtracts the bias from each address in 32 bits, and adds the index in 64.
; in: 1000 1
; expect: 5
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-n16:32:64"
@word = internal addrspace(3) global i64 undef
define ptx_kernel void @kernel(ptr %p) {
  %own = alloca [4 x i64]
  %i = load i64, ptr %p
  %second = getelementptr i64, ptr %p, i64 1
  %is_shared = load i1, ptr %second
  %zero = sub i64 %i, 1000
  %slot = getelementptr i64, ptr addrspace(3) @word, i64 %zero
  store volatile i64 5, ptr addrspace(3) %slot
  %generic = addrspacecast ptr addrspace(3) %slot to ptr
  %chosen = select i1 %is_shared, ptr %generic, ptr %own
  %biased = getelementptr i8, ptr %chosen, i64 -8000
  %at = getelementptr i64, ptr %biased, i64 %i
  %x = load volatile i64, ptr %at
  store i64 %x, ptr %p
  ret void
}
