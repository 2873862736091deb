/*
 * A kernel's `byval` parameter lies in a space of its own. LLVM 7 takes its address for a generic
 * one when a function returns it, and later libNVVMs lose a store to one, or break the module, so
 * such a kernel works on a copy. And PTX has no volatile loads from there, so for those the back
 * end must not see where the address comes from.
 */

#include "daemon/worker/ir/rewrite/memory/parameter.h"

#include "daemon/worker/ir/rewrite/memory/copy.h"
#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

void copy_parameter(Unit *unit, Value kernel, unsigned index) {
    position_at_start(unit, kernel);

    Value parameter = LLVMGetParam(kernel, index),
          copy = emit_variable(unit, byval_type(kernel, index));
    unsigned alignment = LLVMGetEnumAttributeValue(attribute_at(kernel, index + 1, "align"));

    LLVMSetAlignment(copy, alignment);
    LLVMReplaceAllUsesWith(parameter, emit_to_space(unit, copy, space_of(parameter)));
    /* An optimiser would read the parameter again in place of a whole copy. */
    expand_copy(unit, LLVMBuildMemCpy(unit->builder, copy, alignment, parameter, alignment,
                                      number64(unit, size_of(unit, byval_type(kernel, index)))));
}

bool is_grid_constant(Value kernel, unsigned index) {
    static const char name[] = "nvvm.grid_constant";

    return LLVMGetStringAttributeAtIndex(kernel, index + 1, name, strlen(name));
}

static void hide_parameter(Unit *unit, Value kernel, Value parameter) {
    position_at_start(unit, kernel);
    hide_address(unit, parameter);
}

static bool rewrite_parameter(Unit *unit, Value kernel, unsigned index) {
    bool is_returned = false, is_volatile = false;
    Trace trace = {0};

    trace_address(unit, &trace, LLVMGetParam(kernel, index));
    array_foreach (value, &trace.derived) {
        use_foreach (use, *value) {
            Value user = LLVMGetUser(use);

            is_volatile |= LLVMIsALoadInst(user) && LLVMGetVolatile(user);
            is_returned |=
                LLVMIsAReturnInst(user) && !has_attribute(function_of(user), "alwaysinline");
        }
    }

    bool may_be_written = is_written(&trace) || trace.escapes.count > 0;
    bool needs_copy =
        is_old_reader(unit) ? is_returned : may_be_written && unit->backend == BACKEND_NVVM;

    if (is_volatile)
        hide_parameter(unit, kernel, LLVMGetParam(kernel, index));
    else if (needs_copy && !is_grid_constant(kernel, index))
        copy_parameter(unit, kernel, index);
    else
        return false;
    return true;
}

/* In bytes. Once a variable's address has escaped, any load may be of it. */
static uint64_t widest_load_of_variable(Unit *unit) {
    uint64_t widest = 0;
    Trace trace = trace_variables(unit);

    function_foreach (function, unit->module)
        instruction_foreach (load, function)
            if (LLVMIsALoadInst(load) &&
                (trace.escapes.count || set_has(&trace.seen, LLVMGetOperand(load, 0))))
                widest = MAX(widest, size_of(unit, LLVMTypeOf(load)));
    return widest;
}

static void freeze_load(Unit *unit, Value load) {
    LLVMPositionBuilderBefore(unit->builder, LLVMGetNextInstruction(load));

    Value frozen = LLVMBuildFreeze(unit->builder, load, "");

    LLVMReplaceAllUsesWith(load, frozen);
    LLVMSetOperand(frozen, 0, load);
}

/*
 * If a variable starts with a value from a parameter, libNVVM takes a wider load of it
 * from the parameter too, and so loses the stores to the rest. A freeze hides where a value is
 * from. It also hides that a pointer is global, so only loads that could meet this get one.
 */
static bool freeze_narrow_loads(Unit *unit, const Trace *parameters) {
    uint64_t widest = widest_load_of_variable(unit);
    bool changed = false;

    array_foreach (value, &parameters->derived) {
        use_foreach (use, *value) {
            Value load = LLVMIsALoadInst(LLVMGetUser(use));

            if (load &&
                MIN(size_of(unit, lane_type(LLVMTypeOf(load))), LLVMGetAlignment(load)) < widest) {
                freeze_load(unit, load);
                changed = true;
            }
        }
    }
    return changed;
}

int rewrite_kernel_parameters(Unit *unit) {
    bool changed = false;
    Trace parameters = {0};

    function_foreach (kernel, unit->module) {
        for (unsigned i = 0; is_kernel(kernel) && i < LLVMCountParams(kernel); i++) {
            if (!byval_type(kernel, i))
                continue;
            changed |= rewrite_parameter(unit, kernel, i);
            if (unit->backend == BACKEND_NVVM)
                trace_address(unit, &parameters, LLVMGetParam(kernel, i));
        }
    }
    return (parameters.derived.count && freeze_narrow_loads(unit, &parameters)) || changed;
}
