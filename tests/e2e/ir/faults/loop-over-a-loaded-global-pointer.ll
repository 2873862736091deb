; libNVVM never finishes this.
; in: 0 0 0 2
; arguments: +8
; expect: 0 7 7
@slot = internal addrspace(1) global ptr addrspace(1) null

define ptx_kernel void @kernel(ptr %p, ptr addrspace(1) %given) {
entry:
  store volatile ptr addrspace(1) %given, ptr addrspace(1) @slot
  %loaded = load volatile ptr addrspace(1), ptr addrspace(1) @slot
  %start = addrspacecast ptr addrspace(1) %loaded to ptr
  %last = getelementptr i64, ptr %p, i64 3
  %count = load i64, ptr %last
  %end = getelementptr i64, ptr %start, i64 %count
  br label %loop
loop:
  %at = phi ptr [%start, %entry], [%next, %loop]
  store i64 7, ptr %at
  %next = getelementptr i64, ptr %at, i64 1
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
