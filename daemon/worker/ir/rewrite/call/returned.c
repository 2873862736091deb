/*
 * libNVVM's back end takes a call that returns one of its arguments for a copy of that argument,
 * and may delete it with all its effects. So a function that may stay a call adds a zero to its
 * result, and libNVVM does not see that it is one.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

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

/* Any result may turn out to be an argument, but hiding all would hold up code that is inlined. */
static bool hide_results(Unit *unit, Value function, bool stays_a_call) {
    bool changed = false;

    block_foreach (block, function) {
        Value end = LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block));
        Value result = end && LLVMGetNumOperands(end) ? LLVMGetOperand(end, 0) : NULL;

        if (!result || !(stays_a_call || LLVMIsAArgument(result)) ||
            !has_parameter_like(function, result))
            continue;
        LLVMPositionBuilderBefore(unit->builder, end);
        LLVMSetOperand(end, 0, emit_plus_zero(unit, result));
        changed = true;
    }
    return changed;
}

int rewrite_returned_arguments(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Graph calls = call_graph(unit);
    bool changed = false;

    function_foreach (function, unit->module) {
        bool stays_a_call = has_attribute(function, "noinline") || graph_on_cycle(&calls, function);

        if (!has_attribute(function, "alwaysinline") && may_write(function))
            changed |= hide_results(unit, function, stays_a_call);
    }
    return changed;
}
