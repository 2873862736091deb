/*
 * Gives functions the signatures that passing.h describes, with a pointer in place of the dots.
 * Calls change by their types and attributes alone, so indirect ones and those into other units
 * still agree with their callees.
 */

#include "daemon/worker/ir/rewrite/call/passing.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/rewrite/variadic.h"

typedef struct Signature {
    Type own, passed;
    Passing *values; /* by the index of their attributes: the result, then the parameters */
    unsigned count;  /* of parameters, without the pointer for the dots */
    bool variadic, copies;
} Signature;

static Signature signature_of(Unit *unit, Value holder, Type own, bool variadic) {
    unsigned count = LLVMCountParamTypes(own);
    Signature signature = {.own = own,
                           .values = arena_new(unit->arena, Passing, count + 1),
                           .count = count,
                           .variadic = variadic};
    Type *types = arena_new(unit->arena, Type, count + 2);

    types[0] = LLVMGetReturnType(own);
    LLVMGetParamTypes(own, types + 1);
    for (unsigned i = 0; i <= count; i++) {
        signature.values[i] = passing_of(unit, types[i], holder, i);
        signature.copies |= signature.values[i].kind != PASS_VALUE;
        types[i] = signature.values[i].passed;
    }
    types[count + 1] = pointer_type(unit, SPACE_GENERIC);
    signature.passed = LLVMFunctionType(types[0], types + 1, count + variadic, false);
    return signature;
}

static bool changes(const Signature *signature) {
    return signature->passed != signature->own || signature->copies;
}

static void copy_attributes_at(Unit *unit, Value from, Value to, LLVMAttributeIndex index) {
    Attributes attributes = attributes_of(unit->arena, from, index);

    array_foreach (attribute, &attributes)
        add_attribute(to, index, *attribute);
}

/* Between two functions or two calls. What describes a changed type no longer holds. */
static void copy_attributes(Unit *unit, Value from, Value to, const Signature *signature) {
    bool hides_pointers = false;

    copy_attributes_at(unit, from, to, LLVMAttributeFunctionIndex);
    for (unsigned i = 0; i <= signature->count; i++) {
        const Passing *value = &signature->values[i];
        LLVMAttributeRef alignment = attribute_at(from, i, "alignstack");

        hides_pointers |=
            value->passed != value->own && type_is(lane_type(value->own), LLVMPointerTypeKind);
        if (value->kind == PASS_BYVAL)
            mark_byval(unit, value, to, i);
        else if (value->passed == value->own && value->kind == PASS_VALUE)
            copy_attributes_at(unit, from, to, i);
        else if (alignment && LLVMIsAFunction(to) && is_kernel(to))
            add_attribute(to, i, alignment);
    }
    /* It may now use memory that it did not, or that no pointer among its arguments leads to. */
    if (signature->variadic || signature->copies || hides_pointers)
        remove_attribute(to, LLVMAttributeFunctionIndex, "memory");
}

static Value emit_extra_arguments(Unit *unit, Value call, unsigned fixed, Value *buffer) {
    unsigned count = LLVMGetNumArgOperands(call) - fixed;
    VariadicArgument *extras = arena_new(unit->arena, VariadicArgument, count);

    for (unsigned i = 0; i < count; i++)
        extras[i] =
            (VariadicArgument){LLVMGetOperand(call, fixed + i), byval_type(call, fixed + i)};
    return emit_variadic_buffer(unit, buffer, extras, count);
}

static Signature signature_of_call(Unit *unit, Value call) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    Type own = LLVMGetCalledFunctionType(call),
         declared = callee ? LLVMGlobalGetValueType(callee) : own;

    /* C calls a function that has no prototype as if it were variadic. */
    return signature_of(unit, callee && declared == own ? callee : call, own,
                        LLVMIsFunctionVarArg(own) && LLVMIsFunctionVarArg(declared));
}

static void rewrite_call(Unit *unit, Value call, const Signature *signature, Value *buffer) {
    unsigned fixed = signature->count;
    Value *arguments = arena_new(unit->arena, Value, fixed + 1);

    LLVMPositionBuilderBefore(unit->builder, call);
    for (unsigned i = 0; i < fixed; i++)
        arguments[i] = emit_passed(unit, &signature->values[i + 1], LLVMGetOperand(call, i));
    if (signature->variadic)
        arguments[fixed] = emit_extra_arguments(unit, call, fixed, buffer);

    Value new = LLVMBuildCall2(unit->builder, signature->passed, LLVMGetCalledValue(call),
                               arguments, fixed + signature->variadic, "");

    LLVMSetInstructionCallConv(new, LLVMGetInstructionCallConv(call));
    copy_attributes(unit, call, new, signature);
    replace_instruction(call, emit_received(unit, &signature->values[0], new));
}

static bool starts_list(Value instruction) {
    return LLVMIsAIntrinsicInst(instruction) &&
           startswith(value_name(LLVMGetCalledValue(instruction)), "llvm.va_start");
}

static void move_body(Unit *unit, Value old, Value new, const Signature *signature) {
    block_foreach (block, old) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(new, block);
    }

    LLVMPositionBuilderBefore(unit->builder, first_instruction(new));
    for (unsigned i = 0; i < signature->count; i++)
        LLVMReplaceAllUsesWith(LLVMGetParam(old, i), emit_received(unit, &signature->values[i + 1],
                                                                   LLVMGetParam(new, i)));

    instruction_foreach (instruction, new) {
        LLVMPositionBuilderBefore(unit->builder, instruction);
        if (LLVMIsAReturnInst(instruction) && LLVMGetNumOperands(instruction) > 0)
            LLVMSetOperand(
                instruction, 0,
                emit_passed(unit, &signature->values[0], LLVMGetOperand(instruction, 0)));
        else if (starts_list(instruction))
            replace_instruction(instruction, LLVMBuildStore(unit->builder, LLVMGetLastParam(new),
                                                            LLVMGetOperand(instruction, 0)));
        else if (LLVMIsACallInst(instruction) && signature->copies)
            LLVMSetTailCall(instruction, false); /* which promises not to touch the copies */
    }
}

static void rewrite_function(Unit *unit, Value old, const Signature *signature) {
    Value new = LLVMAddFunction(unit->module, "", signature->passed);

    LLVMSetFunctionCallConv(new, LLVMGetFunctionCallConv(old));
    copy_attributes(unit, old, new, signature);
    if (!LLVMIsDeclaration(old))
        move_body(unit, old, new, signature);
    succeed_global(unit, old, new);
    LLVMDeleteFunction(old);
}

typedef struct Change {
    Value holder;
    Signature signature;
} Change;

typedef ARRAY(Change) Changes;

static void plan(Unit *unit, Changes *list, Value holder, Signature signature) {
    if (changes(&signature))
        *array_push(unit->arena, list) = (Change){holder, signature};
}

static bool is_ordinary_call(Value instruction) {
    return LLVMIsACallInst(instruction) && !LLVMIsAIntrinsicInst(instruction) &&
           !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction));
}

/* All is planned first, since how an argument is passed can depend on its function's callers. */
int rewrite_signatures(Unit *unit) {
    Changes calls = {0}, functions = {0};
    Value caller = NULL, buffer = NULL;
    bool changed = false;

    function_foreach (function, unit->module) {
        Type own = LLVMGlobalGetValueType(function);

        if (is_kernel(function) && !type_is(LLVMGetReturnType(own), LLVMVoidTypeKind))
            return unit_fail(unit, function, "the kernel %s returns a value, which no kernel can",
                             job_demangle(unit->job, value_name(function)));
        for (unsigned i = 0; is_kernel(function) && i < LLVMCountParams(function); i++)
            changed |= retype_kernel_parameter(unit, function, i);
        if (!startswith(value_name(function), "llvm."))
            plan(unit, &functions, function,
                 signature_of(unit, function, own, LLVMIsFunctionVarArg(own)));
        instruction_foreach (instruction, function)
            if (is_ordinary_call(instruction))
                plan(unit, &calls, instruction, signature_of_call(unit, instruction));
    }
    array_foreach (call, &calls) {
        if (function_of(call->holder) != caller)
            buffer = NULL;
        caller = function_of(call->holder);
        rewrite_call(unit, call->holder, &call->signature, &buffer);
    }
    array_foreach (function, &functions)
        rewrite_function(unit, function->holder, &function->signature);
    return changed || calls.count || functions.count;
}
