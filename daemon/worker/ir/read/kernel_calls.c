#include "daemon/worker/ir/read/kernel_calls.h"

#include "daemon/worker/ir/forwarder.h"

static bool is_kernel_convention(unsigned convention) {
    return convention == LLVMPTXKernelCallConv || convention == LLVMSPIRKERNELCallConv;
}

static bool calls_kernel(LLVMValueRef user, LLVMValueRef kernel) {
    return LLVMIsACallInst(user) && LLVMGetCalledValue(user) == kernel &&
           is_kernel_convention(LLVMGetInstructionCallConv(user));
}

static bool is_called(LLVMValueRef kernel) {
    use_foreach (use, kernel)
        if (calls_kernel(LLVMGetUser(use), kernel))
            return true;
    return false;
}

/* Such as launch bounds, which only the kernel keeps. */
static void drop_nvvm_attributes(Unit *unit, LLVMValueRef body) {
    for (int index = LLVMAttributeFunctionIndex; index <= (int)LLVMCountParams(body); index++) {
        Attributes attributes = attributes_of(unit->arena, body, index);

        array_foreach (attribute, &attributes) {
            Bytes name = attribute_name(*attribute);

            if (bytes_start_with(name, "nvvm."))
                LLVMRemoveStringAttributeAtIndex(body, index, (const char *)name.data,
                                                 (unsigned)name.size);
        }
    }
}

/* Calls go to the body. Every other use, such as a launch, means the kernel. */
static void separate(Unit *unit, LLVMValueRef body) {
    const char *name = arena_strdup(unit->arena, value_name(body));
    const char *body_name = arena_printf(unit->arena, "%s.body", name);
    LLVMValueRef kernel = add_forwarder(unit, body);
    Values calls = {0};

    LLVMSetValueName2(body, body_name, strlen(body_name));
    LLVMSetValueName2(kernel, name, strlen(name));
    LLVMSetLinkage(kernel, LLVMGetLinkage(body));
    LLVMSetFunctionCallConv(kernel, LLVMPTXKernelCallConv);
    LLVMSetLinkage(body, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(body, LLVMCCallConv);
    drop_nvvm_attributes(unit, body);

    use_foreach (use, body)
        if (calls_kernel(LLVMGetUser(use), body))
            *array_push(unit->arena, &calls) = LLVMGetUser(use);
    LLVMReplaceAllUsesWith(body, kernel);
    array_foreach (call, &calls) {
        LLVMSetOperand(*call, (unsigned)LLVMGetNumOperands(*call) - 1, body);
        LLVMSetInstructionCallConv(*call, LLVMCCallConv);
    }
}

void separate_called_kernels(Unit *unit, LLVMModuleRef module) {
    function_foreach (function, module)
        if (is_kernel_convention(LLVMGetFunctionCallConv(function)) &&
            !LLVMIsDeclaration(function) && is_called(function))
            separate(unit, function);
}
