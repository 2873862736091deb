; An array goes round a loop with two entries, on which libNVVM hangs before sm_100.
; in: 0 0 7
; expect: 7 0 0
@shared = internal addrspace(3) global i32 undef
define internal ptr addrspace(1) @same(ptr addrspace(1) %p) noinline {
  ret ptr addrspace(1) %p
}
define ptx_kernel void @kernel(ptr addrspace(1) %p) {
entry:
  %third = getelementptr i8, ptr addrspace(1) %p, i64 16
  %x = load i32, ptr addrspace(1) %third
  store i32 %x, ptr addrspace(3) @shared
  %flag = load i1, ptr addrspace(1) %p
  br i1 %flag, label %first, label %second
first:
  %old = phi [1 x i32] [zeroinitializer, %entry], [%new, %second]
  %again = load volatile i1, ptr addrspace(1) %p
  br i1 %again, label %second, label %end
second:
  %global = call ptr addrspace(1) @same(ptr addrspace(1) %p)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  %q = getelementptr inbounds i8, ptr %generic, i64 16
  store i32 0, ptr %q
  %new = load volatile [1 x i32], ptr addrspace(3) @shared
  %done = load volatile i1, ptr addrspace(1) %p
  br i1 %done, label %end, label %first
end:
  %last = phi [1 x i32] [%old, %first], [%new, %second]
  %y = extractvalue [1 x i32] %last, 0
  store i32 %y, ptr addrspace(1) %p
  ret void
}
