; The argument is copied from the buffer, at an address that only 4 divides.
; in: 0x500000000 0x700000006 1
; expect: 0x50000000b
define internal i32 @sum(ptr byval([8 x i32]) align 4 %p) {
  %second = getelementptr i32, ptr %p, i64 1
  %x = load i32, ptr %p
  %y = load i32, ptr %second
  %sum = add i32 %x, %y
  ret i32 %sum
}
@function = addrspace(1) global ptr @sum

define internal i32 @pass(ptr %other, i1 %takes_other) noinline optnone {
  %own = alloca [8 x i32], align 4
  call void @llvm.memcpy(ptr align 4 %own, ptr align 4 %other, i64 32, i1 0)
  %chosen = select i1 %takes_other, ptr %other, ptr %own
  %callee = load volatile ptr, ptr addrspace(1) @function
  %sum = call i32 %callee(ptr byval([8 x i32]) align 4 %chosen)
  ret i32 %sum
}

define ptx_kernel void @kernel(ptr %words) {
  %odd = getelementptr i8, ptr %words, i64 4
  %choice.at = getelementptr i64, ptr %words, i64 2
  %choice = load i1, ptr %choice.at
  %sum = call i32 @pass(ptr %odd, i1 %choice)
  store i32 %sum, ptr %words
  ret void
}
