; libNVVM crashes below sm_100 on a half that is stored into a copied variable.
; in: 1 2 3 4 0x3c00
; expect: 0x3c00000000000001 2 3 4
define ptx_kernel void @kernel(ptr noalias %p) {
  %t = alloca [32 x i8], align 16
  call void @llvm.memcpy(ptr align 16 %t, ptr align 16 %p, i64 32, i1 false)
  %from = getelementptr i8, ptr %p, i64 32
  %h = load half, ptr %from
  %to = getelementptr i8, ptr %t, i64 6
  store half %h, ptr %to
  call void @llvm.memcpy(ptr align 16 %p, ptr align 16 %t, i64 32, i1 false)
  ret void
}
