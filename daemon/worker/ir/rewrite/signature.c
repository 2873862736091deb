/*
 * Gives functions signatures that PTX can declare: legal types, a byte in place of an empty
 * structure, and a pointer in place of the dots. Calls change by their own type alone, so indirect
 * ones and those into other units still agree with their callees.
 */

#include "daemon/worker/ir/rewrite/legal_types.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/rewrite/variadic.h"

static bool is_empty(Unit *unit, Type type) {
    return (type_is(type, LLVMStructTypeKind) || type_is(type, LLVMArrayTypeKind)) &&
           LLVMTypeIsSized(type) && LLVMABISizeOfType(unit_layout(unit), type) == 0;
}

static Type passed_type(Unit *unit, Type type) {
    return is_empty(unit, type) ? integer_type(unit, 8) : legal_type(unit, type);
}

static Value emit_passed(Unit *unit, Value value, Value holder, LLVMAttributeIndex index) {
    if (is_empty(unit, LLVMTypeOf(value)))
        return number(integer_type(unit, 8), 0);
    return emit_to_legal(unit, value, attribute_at(holder, index, "signext"));
}

static Value emit_received(Unit *unit, Value passed, Type type) {
    return is_empty(unit, type) ? LLVMGetUndef(type) : emit_from_legal(unit, passed, type);
}

static Type *parameters_of(Unit *unit, Type signature) {
    Type *parameters = arena_new(unit->arena, Type, LLVMCountParamTypes(signature) + 1);

    LLVMGetParamTypes(signature, parameters);
    return parameters;
}

static Type legal_signature(Unit *unit, Type signature, bool variadic) {
    unsigned count = LLVMCountParamTypes(signature);
    Type *parameters = parameters_of(unit, signature);

    for (unsigned i = 0; i < count; i++)
        parameters[i] = passed_type(unit, parameters[i]);
    if (variadic)
        parameters[count++] = pointer_type(unit, SPACE_GENERIC);
    return LLVMFunctionType(passed_type(unit, LLVMGetReturnType(signature)), parameters, count,
                            false);
}

static void copy_attributes_at(Unit *unit, Value from, Value to, LLVMAttributeIndex index) {
    Attributes attributes = attributes_of(unit->arena, from, index);

    array_foreach (attribute, &attributes)
        if (LLVMIsACallInst(to))
            LLVMAddCallSiteAttribute(to, index, *attribute);
        else
            LLVMAddAttributeAtIndex(to, index, *attribute);
}

/* Between two functions or two calls. What describes a changed type no longer holds. */
static void copy_attributes(Unit *unit, Value from, Value to, Type signature) {
    Type result = LLVMGetReturnType(signature), *parameters = parameters_of(unit, signature);

    copy_attributes_at(unit, from, to, LLVMAttributeFunctionIndex);
    if (passed_type(unit, result) == result)
        copy_attributes_at(unit, from, to, LLVMAttributeReturnIndex);
    for (unsigned i = 0; i < LLVMCountParamTypes(signature); i++)
        if (passed_type(unit, parameters[i]) == parameters[i])
            copy_attributes_at(unit, from, to, i + 1);
    if (LLVMIsFunctionVarArg(signature)) { /* it now reads memory, whatever it did before */
        unsigned memory = LLVMGetEnumAttributeKindForName("memory", strlen("memory"));

        (LLVMIsACallInst(to) ? LLVMRemoveCallSiteEnumAttribute : LLVMRemoveEnumAttributeAtIndex)(
            to, LLVMAttributeFunctionIndex, memory);
    }
}

static Value emit_extra_arguments(Unit *unit, Value call, unsigned fixed, Value *buffer) {
    unsigned count = LLVMGetNumArgOperands(call) - fixed;
    VariadicArgument *extras = arena_new(unit->arena, VariadicArgument, count);

    for (unsigned i = 0; i < count; i++)
        extras[i] = (VariadicArgument){
            emit_passed(unit, LLVMGetOperand(call, fixed + i), call, fixed + i + 1),
            byval_type(call, fixed + i)};
    return emit_variadic_buffer(unit, buffer, extras, count);
}

static bool rewrite_call(Unit *unit, Value call, Value *buffer) {
    Value callee = LLVMGetCalledValue(call);

    if (LLVMIsAInlineAsm(callee) || LLVMIsAIntrinsicInst(call))
        return false;

    /* C calls a function that has no prototype as if it were variadic. */
    Type signature = LLVMGetCalledFunctionType(call);
    bool variadic =
        LLVMIsFunctionVarArg(signature) &&
        (!LLVMIsAFunction(callee) || LLVMIsFunctionVarArg(LLVMGlobalGetValueType(callee)));
    Type legal = legal_signature(unit, signature, variadic);

    if (legal == signature)
        return false;

    unsigned fixed = LLVMCountParamTypes(signature);
    Value *arguments = arena_new(unit->arena, Value, fixed + 1);

    LLVMPositionBuilderBefore(unit->builder, call);
    for (unsigned i = 0; i < fixed; i++)
        arguments[i] = emit_passed(unit, LLVMGetOperand(call, i), call, i + 1);
    if (variadic)
        arguments[fixed] = emit_extra_arguments(unit, call, fixed, buffer);

    Value new = LLVMBuildCall2(unit->builder, legal, callee, arguments, fixed + variadic, "");

    LLVMSetInstructionCallConv(new, LLVMGetInstructionCallConv(call));
    copy_attributes(unit, call, new, signature);
    replace_instruction(call, emit_received(unit, new, LLVMTypeOf(call)));
    return true;
}

static bool starts_list(Value instruction) {
    return LLVMIsAIntrinsicInst(instruction) &&
           startswith(value_name(LLVMGetCalledValue(instruction)), "llvm.va_start");
}

static void move_body(Unit *unit, Value old, Value new) {
    block_foreach (block, old) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(new, block);
    }

    LLVMPositionBuilderBefore(unit->builder, first_instruction(new));
    for (unsigned i = 0; i < LLVMCountParams(old); i++) {
        Value parameter = LLVMGetParam(old, i);

        LLVMReplaceAllUsesWith(parameter,
                               emit_received(unit, LLVMGetParam(new, i), LLVMTypeOf(parameter)));
    }

    instruction_foreach (instruction, new) {
        LLVMPositionBuilderBefore(unit->builder, instruction);
        if (LLVMIsAReturnInst(instruction) && LLVMGetNumOperands(instruction) > 0)
            LLVMSetOperand(
                instruction, 0,
                emit_passed(unit, LLVMGetOperand(instruction, 0), old, LLVMAttributeReturnIndex));
        else if (starts_list(instruction))
            replace_instruction(instruction, LLVMBuildStore(unit->builder, LLVMGetLastParam(new),
                                                            LLVMGetOperand(instruction, 0)));
    }
}

static bool rewrite_function(Unit *unit, Value old) {
    Type signature = LLVMGlobalGetValueType(old);
    Type legal = legal_signature(unit, signature, LLVMIsFunctionVarArg(signature));

    if (legal == signature || startswith(value_name(old), "llvm."))
        return false;

    Value new = LLVMAddFunction(unit->module, "", legal);

    LLVMSetFunctionCallConv(new, LLVMGetFunctionCallConv(old));
    copy_attributes(unit, old, new, signature);
    if (!LLVMIsDeclaration(old))
        move_body(unit, old, new);
    succeed_global(unit, old, new);
    LLVMDeleteFunction(old);
    return true;
}

int rewrite_signatures(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module) {
        Value buffer = NULL;

        instruction_foreach (instruction, function)
            changed |= LLVMIsACallInst(instruction) && rewrite_call(unit, instruction, &buffer);
    }
    function_foreach (function, unit->module)
        changed |= rewrite_function(unit, function);
    return changed;
}
