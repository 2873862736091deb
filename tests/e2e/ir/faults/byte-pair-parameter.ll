; The second lane is byte 1 of the parameter.
; arguments: 01fe
; expect: 0xfffffffe00000001
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, <2 x i8> %v) {
  %w = sext <2 x i8> %v to <2 x i32>
  store <2 x i32> %w, ptr addrspace(1) %out
  ret void
}
