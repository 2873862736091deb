/* Gives global variables legal types. Their bytes stay the same, so their uses need no change. */

#include "daemon/worker/ir/rewrite/legal_types.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* A lone half is initialised with the bits of a double, or crashes the modern reader. */
static Type storage_type(Unit *unit, Type type) {
    return is_short_float(type) ? integer_type(unit, 16) : legal_type(unit, type);
}

static Value stored_value(Unit *unit, Value constant) {
    return is_short_float(LLVMTypeOf(constant)) ? emit_bits_of(unit, constant)
                                                : emit_to_legal(unit, constant, false);
}

static int retype(Unit *unit, Value old, Type type) {
    Value initial = LLVMGetInitializer(old) ? stored_value(unit, LLVMGetInitializer(old)) : NULL;

    if (initial && !LLVMIsConstant(initial))
        return unit_fail(unit, old, "%s holds an address in an integer of an unusual width",
                         job_demangle(unit->job, value_name(old)));

    Value new = LLVMAddGlobalInAddressSpace(unit->module, type, "", space_of(old));

    LLVMSetInitializer(new, initial);
    LLVMSetGlobalConstant(new, LLVMIsGlobalConstant(old));
    LLVMSetExternallyInitialized(new, LLVMIsExternallyInitialized(old));
    LLVMSetThreadLocalMode(new, LLVMGetThreadLocalMode(old));
    succeed_global(unit, old, new);
    LLVMDeleteGlobal(old);
    return 0;
}

int rewrite_variables(Unit *unit) {
    bool changed = false;

    /* Whatever does not fold must not land in a function. */
    LLVMClearInsertionPosition(unit->builder);
    variable_foreach (variable, unit->module) {
        Type type = storage_type(unit, LLVMGlobalGetValueType(variable));

        if (type == LLVMGlobalGetValueType(variable))
            continue;
        if (retype(unit, variable, type) < 0)
            return -EINVAL;
        changed = true;
    }
    return changed;
}
