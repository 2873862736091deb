; Before sm_100, libNVVM deletes the store, as if it could only go to its copy of the parameter.
; in: 7
; arguments: 01000000 0000000000000000
; expect: 7 7
@word = addrspace(1) global i32 2
@slot = addrspace(1) global ptr null

define ptx_kernel void @kernel(ptr %p, ptr byval(i32) %given, ptr byval([8 x i8]) align 8 %other) {
  %x = load i32, ptr %p
  %is_odd = trunc i32 %x to i1
  %chosen = select i1 %is_odd, ptr addrspacecast (ptr addrspace(1) @word to ptr), ptr %given
  store i32 %x, ptr %chosen
  %y = load i32, ptr addrspace(1) @word
  %next = getelementptr i64, ptr %p, i64 1
  store i32 %y, ptr %next
  store ptr %other, ptr addrspace(1) @slot
  ret void
}
