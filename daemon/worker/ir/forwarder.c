#include "daemon/worker/ir/forwarder.h"

/* NVVM's attributes, such as grid_constant, describe a kernel and never a call. */
static void add_attributes_to_call(Unit *unit, LLVMValueRef function, LLVMValueRef call) {
    for (unsigned index = LLVMAttributeReturnIndex; index <= LLVMCountParams(function); index++) {
        Attributes attributes = attributes_of(unit->arena, function, index);

        array_foreach (attribute, &attributes)
            if (!bytes_start_with(attribute_name(*attribute), "nvvm."))
                LLVMAddCallSiteAttribute(call, index, *attribute);
    }
}

LLVMValueRef forward_calls(Unit *unit, LLVMValueRef declaration, LLVMValueRef callee) {
    unsigned count = LLVMCountParams(declaration);
    LLVMValueRef *arguments = arena_new(unit->arena, LLVMValueRef, count + 1);

    LLVMGlobalClearMetadata(declaration); /* a declaration's debug info does not suit a body */
    LLVMGetParams(declaration, arguments);
    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, declaration, ""));
    LLVMSetCurrentDebugLocation2(unit->builder, NULL);

    LLVMValueRef call = LLVMBuildCall2(unit->builder, LLVMGlobalGetValueType(declaration), callee,
                                       arguments, count, "");

    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
    add_attributes_to_call(unit, declaration, call);
    if (type_is(LLVMTypeOf(call), LLVMVoidTypeKind))
        LLVMBuildRetVoid(unit->builder);
    else
        LLVMBuildRet(unit->builder, call);
    return call;
}

LLVMValueRef add_forwarder(Unit *unit, LLVMValueRef callee) {
    LLVMValueRef forwarder =
        LLVMAddFunction(LLVMGetGlobalParent(callee), "", LLVMGlobalGetValueType(callee));

    LLVMSetFunctionCallConv(forwarder, LLVMGetFunctionCallConv(callee));
    for (int index = LLVMAttributeFunctionIndex; index <= (int)LLVMCountParams(callee); index++) {
        Attributes attributes = attributes_of(unit->arena, callee, index);

        array_foreach (attribute, &attributes)
            LLVMAddAttributeAtIndex(forwarder, index, *attribute);
    }
    forward_calls(unit, forwarder, callee);
    return forwarder;
}
