; CUDA 12.4 makes an i1 of @state, and then also reads the byte after it.
; in: 0 0
; expect: 2
@state = internal global i8 2, align 1
define ptx_kernel void @kernel(ptr %p) {
  %flag = load i1, ptr %p
  br i1 %flag, label %set, label %get
set:
  store volatile i64 0, ptr %p
  store i8 1, ptr @state
  ret void
get:
  %now = load i8, ptr @state
  %wide = zext i8 %now to i64
  store i64 %wide, ptr %p
  ret void
}
