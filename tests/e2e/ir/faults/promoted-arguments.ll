; An optimiser passes values in place of these pointers, with the types that go wrong in calls.
; in: 0x3c00 0x0201 0x04
; expect: 0x4000 2 1 0x3fc0
define internal void @f(ptr %out, ptr noalias %h, ptr noalias %v, ptr noalias %m, ptr noalias %b) noinline {
  %half = load half, ptr %h
  %bytes = load <2 x i8>, ptr %v
  %mask = load <4 x i1>, ptr %m
  %bfloat = load bfloat, ptr %b
  %twice = fadd half %half, %half
  store half %twice, ptr %out
  %byte = extractelement <2 x i8> %bytes, i32 1
  %wide = zext i8 %byte to i16
  %second = getelementptr i64, ptr %out, i64 1
  store i16 %wide, ptr %second
  %bit = extractelement <4 x i1> %mask, i32 2
  %flag = zext i1 %bit to i8
  %third = getelementptr i64, ptr %out, i64 2
  store i8 %flag, ptr %third
  %fourth = getelementptr i64, ptr %out, i64 3
  store bfloat %bfloat, ptr %fourth
  ret void
}
define ptx_kernel void @kernel(ptr %p) {
  %h = alloca half
  %v = alloca <2 x i8>
  %m = alloca <4 x i1>
  %b = alloca bfloat
  %half = load half, ptr %p
  store half %half, ptr %h
  %second = getelementptr i64, ptr %p, i64 1
  %bytes = load <2 x i8>, ptr %second
  store <2 x i8> %bytes, ptr %v
  %third = getelementptr i64, ptr %p, i64 2
  %mask = load <4 x i1>, ptr %third
  store <4 x i1> %mask, ptr %m
  %fourth = getelementptr i64, ptr %p, i64 3
  store bfloat 2.0, ptr %b
  call void @f(ptr %fourth, ptr %h, ptr %v, ptr %m, ptr %b)
  store bfloat 1.5, ptr %b
  call void @f(ptr %p, ptr %h, ptr %v, ptr %m, ptr %b)
  ret void
}
