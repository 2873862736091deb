; Before sm_100, libNVVM makes one load of these, and then refuses it.
; in: 0 0x440042003c00
; arguments: +8
; expect: 0x440042003c00
define ptx_kernel void @kernel(ptr noalias %p, ptr noalias %given) {
  %second = getelementptr inbounds half, ptr %given, i64 1
  %third = getelementptr inbounds half, ptr %given, i64 2
  %x = load half, ptr %given, align 8
  %y = load half, ptr %second, align 2
  %z = load half, ptr %third, align 4
  %p1 = getelementptr inbounds half, ptr %p, i64 1
  %p2 = getelementptr inbounds half, ptr %p, i64 2
  store half %x, ptr %p
  store half %y, ptr %p1
  store half %z, ptr %p2
  ret void
}
