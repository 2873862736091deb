; Eight read-only halves are loaded and widened.
; arguments: +32
; in: 0 0 0 0 0x4400420040003c00 0x4800470046004500
; expect: 0x400000003f800000 0x4080000040400000 0x40c0000040a00000 0x4100000040e00000
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %o, ptr addrspace(1) %i) {
 %v = load <8 x half>, ptr addrspace(1) %i, align 16, !invariant.load !0
 %f = fpext <8 x half> %v to <8 x float>
 store <8 x float> %f, ptr addrspace(1) %o, align 16
 ret void }
!0 = !{}
