; From sm_100, CUDA 13.2 can drop the mask of a read-only byte that it also uses as signed.
; arguments: +16
; in: 0 0 0xc8
; expect: 0xffffffc8 200
define ptx_kernel void @kernel(ptr noalias %out, ptr noalias readonly %in) {
  %x = load i8, ptr %in
  %signed = sext i8 %x to i32
  store i32 %signed, ptr %out
  %unsigned = zext i8 %x to i16
  %second = getelementptr i64, ptr %out, i32 1
  store i16 %unsigned, ptr %second
  ret void
}
