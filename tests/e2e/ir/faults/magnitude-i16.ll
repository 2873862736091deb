; The magnitude of -32768 wraps before it is widened, which ptxas leaves out.
; in: 0x8000
; expect: 0xffff8000
define ptx_kernel void @kernel(ptr %p) {
  %x = load i16, ptr %p
  %m = call i16 @llvm.abs(i16 %x, i1 false)
  %r = sext i16 %m to i32
  store i32 %r, ptr %p
  ret void
}
