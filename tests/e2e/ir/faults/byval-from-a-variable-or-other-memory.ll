; The argument is copied from the buffer, at an address that only 4 divides.
; in: 0x500000000 0x700000006 0
; expect: 0x50000000b
define internal i32 @sum(ptr byval([8 x i32]) align 4 %p) {
  %second = getelementptr i32, ptr %p, i64 1
  %x = load i32, ptr %p
  %y = load i32, ptr %second
  %sum = add i32 %x, %y
  ret i32 %sum
}

define internal i32 @pass(ptr %other, ptr %out, i1 %takes_own, i64 %length) noinline {
  %own = alloca [8 x i32], align 4
  call void @llvm.memcpy(ptr align 4 %own, ptr align 4 %other, i64 32, i1 0)
  call void @llvm.memcpy(ptr align 4 %out, ptr align 4 %own, i64 %length, i1 0)
  %cast = bitcast ptr %own to ptr
  %chosen = select i1 %takes_own, ptr %cast, ptr %other
  %callee = load volatile ptr, ptr addrspace(1) @sum.at
  %sum = call i32 %callee(ptr byval([8 x i32]) align 4 %chosen)
  ret i32 %sum
}

@sum.at = internal addrspace(1) global ptr @sum
@pass.at = internal addrspace(1) global ptr @pass

define ptx_kernel void @kernel(ptr %words) {
  %odd = getelementptr i8, ptr %words, i64 4
  %zero.at = getelementptr i64, ptr %words, i64 2
  %zero = load i64, ptr %zero.at
  %false = trunc i64 %zero to i1
  %callee = load volatile ptr, ptr addrspace(1) @pass.at
  %sum = call i32 %callee(ptr %odd, ptr %words, i1 %false, i64 %zero)
  store i32 %sum, ptr %words
  ret void
}
