; LLVM's back end adds the bias in 32 bits, before the choice, and the index in 64.
; arguments: c0e0ffffffffffff e803000000000000 01
; expect: 5
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-n16:32:64"
@word = internal addrspace(3) global i64 undef
define ptx_kernel void @kernel(ptr %p, i64 %bias, i64 %i, i1 %is_shared) {
  %zero = sub i64 %i, 1000
  %slot = getelementptr i64, ptr addrspace(3) @word, i64 %zero
  store volatile i64 5, ptr addrspace(3) %slot
  %generic = addrspacecast ptr addrspace(3) %slot to ptr
  %biased = getelementptr i8, ptr %generic, i64 %bias
  %chosen = select i1 %is_shared, ptr %biased, ptr %p
  %at = getelementptr i64, ptr %chosen, i64 %i
  %x = load volatile i64, ptr %at
  store i64 %x, ptr %p
  ret void
}
