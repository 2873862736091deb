; libNVVM fails on these from sm_100 if it is given the type bfloat.
; in: 0x7fc13f803f803c00
; expect: 0x40003f803f803c00 0x3f80
@shared = internal addrspace(3) global {half, bfloat} undef, align 4
define internal void @replace_nans(ptr %p) noinline optnone {
  %pair = load <2 x bfloat>, ptr %p
  %is_nan = fcmp uno <2 x bfloat> %pair, %pair
  %numbers = select <2 x i1> %is_nan, <2 x bfloat> splat (bfloat 2.0), <2 x bfloat> %pair
  store <2 x bfloat> %numbers, ptr %p
  ret void
}
define ptx_kernel void @kernel(ptr %p) {
  %both = load {half, bfloat}, ptr %p, align 4
  store {half, bfloat} %both, ptr addrspace(3) @shared, align 4
  %x = load volatile bfloat, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @shared, i32 2)
  %second = getelementptr i64, ptr %p, i32 1
  store bfloat %x, ptr %second
  %pair = getelementptr i32, ptr %p, i32 1
  call void @replace_nans(ptr %pair)
  ret void
}
