; LLVM's sroa, which the choice below brings about, drops the copy into a variable with padding.
; in: 0 0x1a20299fa
; expect: 0x1a20299fa 7
define ptx_kernel void @kernel(ptr %p) {
  %odd = alloca <1 x i33>, align 8
  %own = alloca [4 x i64], align 8
  %slot = alloca ptr
  %second = getelementptr i64, ptr %p, i64 1
  call void @llvm.memcpy(ptr align 8 %odd, ptr align 8 %second, i64 8, i1 false)
  %x = load <1 x i33>, ptr %odd, align 8
  %flag = load i64, ptr %p
  %is_own = icmp ne i64 %flag, 0
  %chosen = select i1 %is_own, ptr %own, ptr %second
  store ptr %chosen, ptr %slot
  %loaded = load ptr, ptr %slot
  %at = getelementptr i64, ptr %loaded, i64 %flag
  store i64 7, ptr %at
  %wide = zext <1 x i33> %x to <1 x i64>
  store <1 x i64> %wide, ptr %p
  ret void
}
