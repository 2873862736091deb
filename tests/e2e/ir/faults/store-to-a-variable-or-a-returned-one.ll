; The store goes to the second variable, whose address comes back from a call.
; in: 0 0 1 7
; expect: 0x0707070707070707
define internal ptr @same(ptr %p) noinline {
  ret ptr %p
}

define ptx_kernel void @kernel(ptr %words) {
  %first = alloca [8 x i32], align 4
  %second = alloca [8 x i32], align 4
  call void @llvm.memset(ptr align 4 %first, i8 1, i64 32, i1 0)
  call void @llvm.memset(ptr align 4 %second, i8 2, i64 32, i1 0)
  %choice.at = getelementptr i64, ptr %words, i64 1
  %choice = load i64, ptr %choice.at
  %index.at = getelementptr i64, ptr %words, i64 2
  %index = load i64, ptr %index.at
  %byte.at = getelementptr i64, ptr %words, i64 3
  %byte = load i8, ptr %byte.at

  %returned = call ptr @same(ptr %second)
  %takes_first = icmp ne i64 %choice, 0
  %chosen = select i1 %takes_first, ptr %first, ptr %returned
  %start = getelementptr inbounds i32, ptr %chosen, i64 %index
  call void @llvm.memset(ptr align 4 %start, i8 %byte, i64 27, i1 0)
  %middle = getelementptr i8, ptr %returned, i64 16
  call void @llvm.memcpy(ptr align 4 %words, ptr align 4 %middle, i64 8, i1 0)
  ret void
}
