; A read-only flag chooses between two values.
; arguments: +8 0000803f 00000040
; in: 1
; expect: 1 0x3f800000
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr noalias readonly %flag, ptr noalias %out, float %a, float %b) {
  %c = load i1, ptr %flag
  %r = select i1 %c, float %a, float %b
  store float %r, ptr %out
  ret void
}
