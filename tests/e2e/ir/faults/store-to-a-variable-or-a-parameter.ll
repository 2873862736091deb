; With a volatile load of the first parameter, libNVVM takes the second for other memory.
; in: 1 1 0 0
; arguments: 01000000020000000100000002000000 01000000020000000100000002000000
; expect: 1 1 7 0
define ptx_kernel void @kernel(ptr %p, ptr byval([16 x i8]) align 16 %t, ptr byval([16 x i8]) align 16 %s) {
  %own = alloca [2 x i64], align 16
  %pair = getelementptr i64, ptr %p, i64 2
  call void @llvm.memcpy(ptr align 16 %own, ptr align 16 %pair, i64 16, i1 0)
  %x = load i64, ptr %p
  %inside = getelementptr i8, ptr %t, i64 %x
  %unused = load volatile i8, ptr %inside
  %chosen.by = trunc i64 %x to i1
  %i = getelementptr i64, ptr %own, i64 %x
  store volatile i16 0, ptr %i
  %chosen = select i1 %chosen.by, ptr %own, ptr %s
  %start = getelementptr inbounds i8, ptr %chosen, i64 0
  store i16 7, ptr %start, align 8
  call void @llvm.memcpy(ptr align 16 %pair, ptr align 16 %own, i64 16, i1 0)
  ret void
}
