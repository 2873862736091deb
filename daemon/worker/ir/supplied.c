#include "daemon/worker/ir/supplied.h"

#include <llvm-c/BitReader.h>

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/forwarder.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/tools/libnvvm.h"

/* The driver has these, or libNVVM folds them. */
static const char supplied_names[] =
    "@(vprintf|vfprintf|malloc|free|__assertfail|__profile|__cuda_syscall*|cnp[A-Z]*|"
    "cudaGraph@(Launch|SetConditional|KernelNode*)|__nvvm_reflect?(_ocl))";

/* Reads libdevice's names once, into a context that lasts as long as the worker. */
static int libdevice_defines(Job *job, const char *name) {
    static Unit holder;
    Bytes bitcode;

    if (!holder.module) {
        int r = libnvvm_libdevice(job, &bitcode);

        if (r < 0)
            return r;
        unit_deinit(&holder);
        unit_init(&holder, job);
        if (LLVMGetBitcodeModuleInContext2(holder.context, borrow_buffer(bitcode), &holder.module))
            return job_fail(job, STATUS_NO_TOOLKIT, "libdevice is damaged: %s", holder.llvm_error);
    }

    LLVMValueRef function = LLVMGetNamedFunction(holder.module, name);

    return function && !LLVMIsDeclaration(function);
}

int is_supplied(Unit *unit, LLVMValueRef declaration) {
    const char *name = value_name(declaration);
    Job *job = unit->job;

    if (LLVMIsAGlobalVariable(declaration))
        return LLVMGetPointerAddressSpace(LLVMTypeOf(declaration)) == SPACE_SHARED;
    if (matches(supplied_names, name))
        return 1;

    int r = startswith(name, "__nv_") && !job->spec.no_libdevice ? libdevice_defines(job, name) : 0;

    job->result.libdevice |= r > 0;
    return r;
}

void make_default(Unit *unit, LLVMValueRef function) {
    LLVMSetLinkage(function, LLVMWeakAnyLinkage);
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                   LLVMGetEnumAttributeKind(new_attribute(unit, "alwaysinline")));
}

bool supply_function(Unit *unit, LLVMValueRef declaration, const char *name, LLVMTypeRef signature,
                     bool library) {
    if (LLVMGlobalGetValueType(declaration) != signature || space_of(declaration) != SPACE_GENERIC)
        return false;

    Value ours =
        LLVMGetNamedFunction(unit->module, name) ?: LLVMAddFunction(unit->module, name, signature);

    if (library) {
        forward_calls(unit, declaration, ours);
        make_default(unit, declaration);
    } else {
        LLVMReplaceAllUsesWith(declaration, ours);
        LLVMDeleteFunction(declaration);
    }
    return true;
}

int protect_own_functions(Unit *unit) {
    bool changed = false;

    if (unit->backend != BACKEND_NVVM || unit->arch.number >= MODERN_READER_ARCH)
        return 0;
    function_foreach (function, unit->module) {
        const char *name = value_name(function);

        if (is_kernel(function) || !LLVMGetFirstUse(function) ||
            !matches("[a-z]*([a-z0-9_])", name) ||
            (LLVMIsDeclaration(function) && matches(supplied_names, name)))
            continue;
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                new_attribute(unit, "nobuiltin"));
        changed = true;
    }
    return changed;
}

int resolve_weak_references(Unit *unit) {
    Values symbols = symbols_of(unit, unit->module);
    bool library = is_library(unit), changed = false;

    array_foreach (symbol, &symbols) {
        if (LLVMGetLinkage(*symbol) != LLVMExternalWeakLinkage)
            continue;

        int r = is_supplied(unit, *symbol);

        if (r < 0)
            return r;
        if (r == 0 && library)
            continue;
        if (r == 0)
            LLVMReplaceAllUsesWith(*symbol, LLVMConstNull(LLVMTypeOf(*symbol)));
        LLVMSetLinkage(*symbol, LLVMExternalLinkage);
        changed = true;
    }
    return changed;
}
