; The flags allow the approximate forms.
; ptx: sqrt\.approx.*div\.approx
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %o, float %a, float %b) {
 %s = call fast float @llvm.sqrt.f32(float %a)
 %d = fdiv fast float %s, %b
 store float %d, ptr addrspace(1) %o
 ret void }
