; Before sm_100, libNVVM can take all the bits of a register for an i1 argument.
; in: 1
; expect: 1
@target = addrspace(1) global ptr @widen
define internal i64 @widen(i1 signext %flag) {
  %word = zext i1 %flag to i32
  %wide = zext i32 %word to i64
  ret i64 %wide
}
define ptx_kernel void @kernel(ptr %p) {
  %flag = load i1, ptr %p
  %function = load volatile ptr, ptr addrspace(1) @target
  %r = call i64 %function(i1 signext %flag)
  store i64 %r, ptr %p
  ret void
}
