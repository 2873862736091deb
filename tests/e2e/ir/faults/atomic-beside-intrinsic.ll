; The instruction keeps its ordering and scope, though LLVM reads the intrinsic as one like it.
; ptx: fence\.sc\.sys;\s[^;]*atom\.acquire\.sys[^;]*;(?!.*atom\.)
target triple = "nvptx64-nvidia-cuda"
declare float @llvm.nvvm.atomic.load.add.f32.p0(ptr, float)
define ptx_kernel void @k(ptr %o, ptr %q) {
  %a = call float @llvm.nvvm.atomic.load.add.f32.p0(ptr %q, float 1.0)
  %b = atomicrmw volatile fadd ptr %o, float 1.0 seq_cst
  ret void
}
