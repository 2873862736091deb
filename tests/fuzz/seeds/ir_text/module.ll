; Every kind of token, and what is respelled.
%"pair, (odd" = type {i64, [2 x %inner], %list*}
%inner = type <{half, <2 x float>}>
@text = constant [3 x i8] c"a\22;" /* a comment */
define void @f(%inner addrspace(1)* byval align 8 %0, {i8, i8}* sret) #0 !dbg !1 {
"first block":
  store float f0x3FB8AA3B, ptr getelementptr (i8, ptr @text, inrange i32 1)
  %x = fadd half -nan(0x3), 1.000000e-01
  br label %7
7:
  ret void
}
!1 = distinct !DISubprogram(name: "f", cc: DW_CC_LLVM_OpenCLKernel, type: !{!2, !{!"x"}})
!2 = !{!1, double +inf}
