; A table of shared addresses is no valid initial value in PTX (llvm#219793).
; arguments: 0100000000000000
; expect: 1
target triple = "nvptx64-nvidia-cuda"
@a = internal addrspace(3) global [64 x i32] undef
@b = internal addrspace(3) global [64 x i32] undef
@c = internal addrspace(3) global [64 x i32] undef
@tab = private unnamed_addr constant [3 x ptr addrspace(3)] [ptr addrspace(3) @a, ptr addrspace(3) @b, ptr addrspace(3) @c]
define ptx_kernel void @k(ptr %o, i64 %s) {
 %g = getelementptr [3 x ptr addrspace(3)], ptr @tab, i64 0, i64 %s
 %p = load ptr addrspace(3), ptr %g
 store volatile i32 1, ptr addrspace(3) %p
 %v = load volatile i32, ptr addrspace(3) @b
 store i32 %v, ptr %o
 ret void }
