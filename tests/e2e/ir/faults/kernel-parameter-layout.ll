; Parameters of small alignment lie where the host puts them.
; arguments: 01 020304 05 0607 08 0900 01
; expect: 4
; ptx: align 1 .b8 k_param_2\[3\].*align 2 .b8 k_param_4\[2\].*align 2 .b8 k_param_6
define ptx_kernel void @k(ptr %p, i8 %a, ptr byval([3 x i8]) align 1 %b, i8 %c, ptr byval({i16}) %d, i8 %e, half %h, i1 %t) {
  %q = getelementptr i8, ptr %b, i64 2
  %v = load i8, ptr %q
  store i8 %v, ptr %p
  ret void
}
