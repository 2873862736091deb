/*
 * libNVVM's back end takes a call that returns one of its arguments for a copy of that argument,
 * and may delete it with all its effects. Which functions do so is known only after its optimiser.
 * So a small one that might is always inlined, and any other adds a zero to its result, which
 * libNVVM does not see to be one.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* In instructions. Left to itself, libNVVM inlines functions of more than twice that. */
#define MAX_INLINED_SIZE 2000

static bool has_parameter_like(Value function, Value result) {
    Type type = LLVMTypeOf(result);

    if (!type_is(type, LLVMIntegerTypeKind) && !type_is(type, LLVMPointerTypeKind))
        return false;
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        if (LLVMTypeOf(LLVMGetParam(function, i)) == type)
            return true;
    return false;
}

static bool may_write(Value function) {
    instruction_foreach (instruction, function)
        if (LLVMIsAStoreInst(instruction) || LLVMIsACallInst(instruction) ||
            LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
            return true;
    return false;
}

static Value emit_plus_zero(Unit *unit, Value x) {
    Value zero = emit_opaque(unit, number32(unit, 0));

    return width_of(x) ? emit_add(unit, x, emit_resize(unit, zero, width_of(x), false))
                       : emit_offset(unit, x, zero);
}

/* The returns whose result an optimiser may find to be an argument. */
static Values suspect_returns(Unit *unit, Value function) {
    Values returns = {0};

    block_foreach (block, function) {
        Value end = LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block));
        Value result = end && LLVMGetNumOperands(end) ? LLVMGetOperand(end, 0) : NULL;

        if (result && !LLVMIsAConstant(result) && has_parameter_like(function, result))
            *array_push(unit->arena, &returns) = end;
    }
    return returns;
}

/* Counts its callees too, and so a recursive function never fits. */
static bool fits(Value function, unsigned *room) {
    instruction_foreach (instruction, function) {
        Value callee =
            LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;

        if ((*room)-- == 0 || (callee && !fits(callee, room)))
            return false;
    }
    return true;
}

static bool can_be_inlined(const Unit *unit, Value function) {
    use_foreach (use, function)
        if (LLVMIsACallInst(LLVMGetUser(use)) && has_attribute(LLVMGetUser(use), "noinline"))
            return false;
    if (has_attribute(function, "alwaysinline"))
        return true;
    return !has_attribute(function, "noinline") && !is_replaceable(function) &&
           !has_nvvm_option(unit, "-opt=0") && fits(function, &(unsigned){MAX_INLINED_SIZE});
}

static bool rewrite_function(Unit *unit, Value function) {
    Values returns = suspect_returns(unit, function);

    if (returns.count == 0 || !may_write(function))
        return false;
    if (can_be_inlined(unit, function)) {
        if (has_attribute(function, "alwaysinline"))
            return false;
        add_attribute(function, LLVMAttributeFunctionIndex, new_attribute(unit, "alwaysinline"));
        return true;
    }
    array_foreach (end, &returns) {
        LLVMPositionBuilderBefore(unit->builder, *end);
        LLVMSetOperand(*end, 0, emit_plus_zero(unit, LLVMGetOperand(*end, 0)));
    }
    return true;
}

int rewrite_returned_arguments(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module)
        changed |= unit->backend == BACKEND_NVVM && rewrite_function(unit, function);
    return changed;
}
