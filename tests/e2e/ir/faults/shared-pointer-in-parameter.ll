; A kernel writes a shared address into its byval parameter, and loads it as a global one.
; arguments: +8
; expect: 5
@s = internal addrspace(3) global i64 undef
define ptx_kernel void @k(ptr %p, ptr byval({ptr}) %b) {
  %n = load i64, ptr %p
  %slot = getelementptr ptr, ptr %b, i64 %n
  store i64 ptrtoint (ptr addrspacecast (ptr addrspace(3) @s to ptr) to i64), ptr %slot
  %q = load ptr, ptr %b
  store i64 5, ptr %q
  %v = load volatile i64, ptr addrspace(3) @s
  store i64 %v, ptr %p
  ret void
}
