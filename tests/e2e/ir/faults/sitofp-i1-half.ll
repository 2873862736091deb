; CUDA 12.4 can convert a true i1 to +1, also by way of an i32.
; in: 0x4000
; expect: 0xbc00
define ptx_kernel void @kernel(ptr %p) {
  %x = load half, ptr %p
  %above = fcmp oge half %x, -1.0
  %below = fcmp olt half %x, 1.0
  %fits = and i1 %above, %below
  %whole = fptosi half %x to i1
  %flag = select i1 %fits, i1 %whole, i1 true
  %real = sitofp i1 %flag to half
  store half %real, ptr %p
  ret void
}
