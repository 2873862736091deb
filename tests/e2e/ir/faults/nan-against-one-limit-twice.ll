; The first bound lets a NaN through and the second does not, so neither may be dropped.
; in: 0x7ff8000000000000
; expect: 0x406fe00000000000
define ptx_kernel void @kernel(ptr %p) {
  %x = load double, ptr %p
  %is_large = fcmp uge double %x, 255.0
  %once = select i1 %is_large, double %x, double 255.0
  %is_small = fcmp ule double %once, 255.0
  %twice = select i1 %is_small, double 255.0, double %once
  store double %twice, ptr %p
  ret void
}
