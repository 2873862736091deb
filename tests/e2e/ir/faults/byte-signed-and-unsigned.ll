; From sm_100, CUDA 13.2 drops the mask of a read-only byte that it also uses as signed.
; arguments: +16
; in: 0 0 0xc8
; expect: 2 5
define ptx_kernel void @kernel(ptr noalias %out, ptr noalias readonly %in) {
  %x = load i8, ptr %in
  %rest = urem i8 %x, 3
  store i8 %rest, ptr %out
  %second = getelementptr i64, ptr %out, i32 1
  %old = load i8, ptr %second
  %five = add i8 %old, 5
  %larger = call i8 @llvm.smax(i8 %five, i8 %x)
  store i8 %larger, ptr %second
  ret void
}
