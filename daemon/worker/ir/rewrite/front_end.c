#include "daemon/worker/ir/rewrite/front_end.h"

#include "daemon/worker/ir/rewrite/precision.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* Modules that libdevice was linked into carry its stamp too. */
#define LIBDEVICE_IDENT "clang version 3.8.0 "

static bool names_clang(Unit *unit, LLVMModuleRef module) {
    Values nodes = named_nodes(unit->arena, module, "llvm.ident");

    array_foreach (node, &nodes) {
        Bytes ident = metadata_string(LLVMGetOperand(*node, 0));

        if (bytes_contain(ident, "clang version") && !bytes_start_with(ident, LIBDEVICE_IDENT))
            return true;
    }
    return false;
}

static bool has_flag(LLVMModuleRef module, const char *name) {
    return LLVMGetModuleFlag(module, name, strlen(name));
}

/* Of clang's modes only CUDA sets this flag, but Triton and XLA set it too. */
static bool is_from_clang_cuda(Unit *unit, LLVMModuleRef module) {
    return has_flag(module, "nvvm-reflect-ftz") &&
           (has_flag(module, "SDK Version") || names_clang(unit, module));
}

static FrontEnd front_end_of(Unit *unit, LLVMModuleRef module) {
    if (is_from_clang_cuda(unit, module))
        return FRONT_END_CLANG_CUDA;
    return LLVMGetNamedMetadataNumOperands(module, "nvvmir.version") ? FRONT_END_NVVM
                                                                     : FRONT_END_OTHER;
}

void rewrite_before_linking(Unit *unit, const Input *input, LLVMModuleRef module) {
    FrontEnd front_end = front_end_of(unit, module);

    spell_out_atomics(unit, input, module, front_end);
    if (front_end == FRONT_END_NVVM || has_nvvm_option(unit, "-fma=1"))
        function_foreach (function, module)
            precision_allow_fusing(function);
}
