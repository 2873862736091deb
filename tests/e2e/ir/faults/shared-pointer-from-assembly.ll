; A shared address that inline PTX made generic is stored, and loaded as a global one.
; arguments: +0
; expect: 7
@tile = internal addrspace(3) global i64 undef
define ptx_kernel void @kernel(ptr %p, ptr %same) {
  %address = call i64 asm "cvta.shared.u64 $0, $1;", "=l,l"(ptr addrspace(3) @tile) nounwind memory(none)
  store i64 %address, ptr %p
  %q = load ptr, ptr %same
  store i64 7, ptr %q
  %v = load volatile i64, ptr addrspace(3) @tile
  store i64 %v, ptr %p
  ret void
}
