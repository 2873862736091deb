; LLVM's optimiser turns this switch into a table of shared addresses (llvm#219793).
; in: 2
; expect: 1
@a = internal addrspace(3) global [64 x i32] undef
@b = internal addrspace(3) global [64 x i32] undef
@c = internal addrspace(3) global [64 x i32] undef
@d = internal addrspace(3) global [64 x i32] undef
define ptx_kernel void @k(ptr %o) {
e:
 %s = load i32, ptr %o
 switch i32 %s, label %j [i32 0, label %l0
 i32 1, label %l1
 i32 2, label %l2
 i32 3, label %l3]
l0: br label %j
l1: br label %j
l2: br label %j
l3: br label %j
j:
 %p = phi ptr addrspace(3) [@a,%e],[@b,%l0],[@d,%l1],[@c,%l2],[@b,%l3]
 store volatile i32 1, ptr addrspace(3) %p
 %v = load volatile i32, ptr addrspace(3) @c
 store i32 %v, ptr %o
 ret void }
