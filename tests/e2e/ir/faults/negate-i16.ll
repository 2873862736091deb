; The negation of -32768 wraps before it is widened, which ptxas leaves out.
; arguments: +8
; in: 0 0x8000
; expect: 0xffff8000
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %x = load i16, ptr addrspace(1) %in
  %n = sub i16 0, %x
  %r = sext i16 %n to i32
  store i32 %r, ptr addrspace(1) %out
  ret void
}
