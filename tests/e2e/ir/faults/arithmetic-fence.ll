; The fence forbids fusing, which would leave the lowest bits of the square.
; arguments: 0008803f 0008803f 001080bf
; in: 1
; expect: 0
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, float %a, float %b, float %c) {
  %p = fmul contract float %a, %b
  %q = call float @llvm.arithmetic.fence.f32(float %p)
  %s = fadd contract float %q, %c
  store float %s, ptr addrspace(1) %out
  ret void
}
