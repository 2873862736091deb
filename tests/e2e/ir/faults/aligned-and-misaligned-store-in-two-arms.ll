; Merged into one store, the two may have only the lesser alignment.
; in: 0 1
; arguments: +0
; expect: 0xabcd000000
@value = addrspace(1) global i16 u0xabcd
@back = addrspace(1) global i32 11

define ptx_kernel void @kernel(ptr %input, ptr %output) {
  %row = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %in = getelementptr inbounds [192 x i8], ptr %input, i32 %row
  %out = getelementptr inbounds [64 x i8], ptr %output, i32 %row
  %zeros = getelementptr inbounds i8, ptr %in, i32 64
  call void @llvm.memcpy(ptr align 8 %out, ptr align 8 %zeros, i64 8, i1 0)
  %value = load i16, ptr addrspace(1) @value
  %given = load i32, ptr addrspace(1) @back
  %choice.at = getelementptr inbounds i8, ptr %in, i32 8
  %choice = load i8, ptr %choice.at
  %is_odd = trunc i8 %choice to i1
  br i1 %is_odd, label %odd, label %even
odd:
  %last = getelementptr inbounds [1 x i8], ptr %out, i32 14
  %back = urem i32 %given, 15
  %index = sub i32 0, %back
  %odd.at = getelementptr inbounds [1 x i8], ptr %last, i32 %index
  store i16 %value, ptr %odd.at, align 1
  br label %done
even:
  %even.at = getelementptr inbounds i8, ptr %out, i32 24
  store i16 %value, ptr %even.at, align 2
  br label %done
done:
  ret void
}
