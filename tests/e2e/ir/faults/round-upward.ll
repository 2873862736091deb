; Both operations round upward: (1 + 2^-52)^2 + 2^-60 is 1 + 4 * 2^-52.
; arguments: 010000000000f03f 010000000000f03f 000000000000303c
; expect: 0x3ff0000000000004
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, double %a, double %b, double %c) strictfp {
  %p = call double @llvm.experimental.constrained.fmul.f64(double %a, double %b, metadata !"round.upward", metadata !"fpexcept.strict") strictfp
  %s = call double @llvm.experimental.constrained.fadd.f64(double %p, double %c, metadata !"round.upward", metadata !"fpexcept.strict") strictfp
  store double %s, ptr addrspace(1) %out
  ret void
}
