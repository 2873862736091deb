; A lane of a vector parameter, chosen at run time.
; arguments: 0000803f000000400000404000008040 02000000
; expect: 0x40400000
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, <4 x float> %v, i32 %i) {
  %x = extractelement <4 x float> %v, i32 %i
  store float %x, ptr addrspace(1) %out
  ret void
}
