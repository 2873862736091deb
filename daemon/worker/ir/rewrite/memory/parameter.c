/*
 * A kernel's `byval` parameter lies in a space of its own. LLVM 7 takes its address for a generic
 * one when a function returns it, and later libNVVMs lose a store to one, or break the module on
 * that or on comparing two addresses in it, so such a kernel works on a copy. And PTX has no
 * volatile loads from there, so for those the back end must not see where the address comes from.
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
    bool is_returned = false, is_volatile = false, is_compared = false;
    Trace trace = {0};

    trace_address(unit, &trace, LLVMGetParam(kernel, index));
    array_foreach (value, &trace.derived) {
        use_foreach (use, *value) {
            Value user = LLVMGetUser(use);

            is_volatile |= LLVMIsALoadInst(user) && LLVMGetVolatile(user);
            is_compared |= LLVMIsAICmpInst(user) && set_has(&trace.seen, LLVMGetOperand(user, 0)) &&
                           set_has(&trace.seen, LLVMGetOperand(user, 1));
            is_returned |=
                LLVMIsAReturnInst(user) && !has_attribute(function_of(user), "alwaysinline");
        }
    }

    bool may_be_written = is_written(&trace) || trace.escapes.count > 0;
    bool needs_copy = is_old_reader(unit)
                          ? is_returned
                          : is_modern_reader(unit) && (may_be_written || is_compared);

    if (is_volatile)
        hide_parameter(unit, kernel, LLVMGetParam(kernel, index));
    else if (needs_copy && !is_grid_constant(kernel, index))
        copy_parameter(unit, kernel, index);
    else
        return false;
    return true;
}

/*
 * libNVVM takes a variable that has a parameter's type, and starts with one of its values, for that
 * parameter, and loses most stores to it. No storage type has an empty member, so no variable has
 * this.
 */
static void set_apart(Unit *unit, Value kernel, unsigned index) {
    Type members[] = {byval_type(kernel, index), LLVMArrayType2(integer_type(unit, 8), 0)};

    set_byval_type(unit, kernel, index,
                   LLVMStructTypeInContext(unit->context, members, ARRAY_SIZE(members), false));
}

/*
 * Later libNVVMs read a parameter in place of a variable that holds one of its values, even if the
 * load is volatile. Once a variable's address has escaped, any load may be of it.
 */
static void hide_volatile_variables(Unit *unit) {
    Trace variables = trace_variables(unit);

    function_foreach (function, unit->module) {
        instruction_foreach (load, function) {
            Value address =
                LLVMIsALoadInst(load) && LLVMGetVolatile(load) ? LLVMGetOperand(load, 0) : NULL;

            if (!address || !(set_has(&variables.seen, address) ||
                              (variables.escapes.count && space_of(address) == SPACE_GENERIC)))
                continue;
            LLVMPositionBuilderBefore(unit->builder, load);
            LLVMSetOperand(load, 0, emit_hidden(unit, address));
        }
    }
}

int rewrite_kernel_parameters(Unit *unit) {
    bool changed = false;

    function_foreach (kernel, unit->module) {
        for (unsigned i = 0; is_kernel(kernel) && i < LLVMCountParams(kernel); i++) {
            if (!byval_type(kernel, i))
                continue;
            changed |= rewrite_parameter(unit, kernel, i);
            if (unit->backend == BACKEND_NVVM) {
                set_apart(unit, kernel, i);
                changed = true;
            }
        }
    }
    if (changed && is_modern_reader(unit))
        hide_volatile_variables(unit);
    return changed;
}

/* LLVM's back end moves an address that is only read to the parameters' space, with its uses. */
static bool has_immovable_use(Value address) {
    use_foreach (use, address) {
        Value user = LLVMGetUser(use);

        if (LLVMIsAICmpInst(user) || LLVMIsAFreezeInst(user) || LLVMIsAInsertValueInst(user) ||
            ((LLVMIsAGetElementPtrInst(user) || LLVMIsAAddrSpaceCastInst(user)) &&
             has_immovable_use(user)))
            return true;
    }
    return false;
}

void hide_compared_parameters(Unit *unit) {
    function_foreach (kernel, unit->module)
        for (unsigned i = 0; is_kernel(kernel) && i < LLVMCountParams(kernel); i++)
            if (byval_type(kernel, i) && has_immovable_use(LLVMGetParam(kernel, i)))
                hide_parameter(unit, kernel, LLVMGetParam(kernel, i));
}
