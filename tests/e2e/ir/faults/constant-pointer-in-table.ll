; A pointer into constant memory that was there before the kernel is taken for a global one.
; expect: 5
@cst = addrspace(4) global i32 5
@tab = addrspace(1) global ptr addrspacecast (ptr addrspace(4) @cst to ptr)
define ptx_kernel void @k(ptr %p) {
  %q = load ptr, ptr addrspace(1) @tab
  %v = load i32, ptr %q
  store i32 %v, ptr %p
  ret void
}
