#include "daemon/worker/ir/read/kernel_calls.h"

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

/* Launch bounds are among the string attributes, and only the kernel keeps those. */
static void share_attributes(Unit *unit, LLVMValueRef body, LLVMValueRef kernel, LLVMValueRef call,
                             LLVMAttributeIndex index) {
    Attributes attributes = attributes_of(unit->arena, body, index);

    array_foreach (attribute, &attributes) {
        Bytes name = attribute_name(*attribute);

        LLVMAddAttributeAtIndex(kernel, index, *attribute);
        if (bytes_start_with(name, "nvvm."))
            LLVMRemoveStringAttributeAtIndex(body, index, (const char *)name.data,
                                             (unsigned)name.size);
        else if (index != (LLVMAttributeIndex)LLVMAttributeFunctionIndex)
            LLVMAddCallSiteAttribute(call, index, *attribute);
    }
}

static void separate(Unit *unit, LLVMModuleRef module, LLVMValueRef body) {
    LLVMTypeRef type = LLVMGlobalGetValueType(body);
    unsigned count = LLVMCountParams(body);
    LLVMValueRef *arguments = arena_new(unit->arena, LLVMValueRef, count + 1);
    const char *name = arena_strdup(unit->arena, value_name(body));
    const char *body_name = arena_printf(unit->arena, "%s.body", name);

    LLVMSetValueName2(body, body_name, strlen(body_name));

    LLVMValueRef kernel = LLVMAddFunction(module, name, type);

    LLVMSetLinkage(kernel, LLVMGetLinkage(body));
    LLVMSetFunctionCallConv(kernel, LLVMPTXKernelCallConv);
    LLVMSetLinkage(body, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(body, LLVMCCallConv);
    use_foreach (use, body)
        if (calls_kernel(LLVMGetUser(use), body))
            LLVMSetInstructionCallConv(LLVMGetUser(use), LLVMCCallConv);

    LLVMGetParams(kernel, arguments);
    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, kernel, ""));
    LLVMSetCurrentDebugLocation2(unit->builder, NULL);

    LLVMValueRef call = LLVMBuildCall2(unit->builder, type, body, arguments, count, "");

    LLVMBuildRetVoid(unit->builder);
    share_attributes(unit, body, kernel, call, LLVMAttributeFunctionIndex);
    for (unsigned i = 1; i <= count; i++)
        share_attributes(unit, body, kernel, call, i);
}

void separate_called_kernels(Unit *unit, LLVMModuleRef module) {
    function_foreach (function, module)
        if (is_kernel_convention(LLVMGetFunctionCallConv(function)) &&
            !LLVMIsDeclaration(function) && is_called(function))
            separate(unit, module, function);
}
