target triple = "nvptx64-nvidia-cuda"

@shared_total = addrspace(1) externally_initialized global i32 7, align 4

!nvvm.annotations = !{!0}
!0 = !{ptr addrspace(1) @shared_total, !"managed", i32 1}
