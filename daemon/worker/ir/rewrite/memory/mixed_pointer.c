/*
 * Hides a pointer that is chosen between a local variable and other memory, if it is written
 * through. libNVVM can delete such a store as if it went to a variable that nothing reads, or give
 * it the variable's alignment. What a call returns is other memory to it, even if it is a variable.
 */

#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static Trace trace_results(Unit *unit, const Trace *variables) {
    Trace results = {0};

    array_foreach (value, &variables->derived) {
        Value callee = LLVMIsACallInst(*value) ? LLVMIsAFunction(LLVMGetCalledValue(*value)) : NULL;

        if (callee && !LLVMGetIntrinsicID(callee) && !has_attribute(callee, "alwaysinline"))
            trace_address(unit, &results, *value);
    }
    return results;
}

static bool is_mixed(const Trace *variables, const Trace *results, Value choice) {
    if (!(LLVMIsASelectInst(choice) || LLVMIsAPHINode(choice)) ||
        !type_is(LLVMTypeOf(choice), LLVMPointerTypeKind))
        return false;
    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++) {
        Value option = LLVMGetOperand(choice, i);

        if (set_has(&results->seen, option) ||
            (!set_has(&variables->seen, option) && !LLVMIsNull(option) && !LLVMIsUndef(option)))
            return true;
    }
    return false;
}

static void hide(Unit *unit, Value choice) {
    Value after = LLVMGetNextInstruction(choice);

    while (LLVMIsAPHINode(after))
        after = LLVMGetNextInstruction(after);
    LLVMPositionBuilderBefore(unit->builder, after);
    hide_address(unit, choice);
}

static Values mixed_pointers(Unit *unit) {
    Trace variables = trace_variables(unit), results = trace_results(unit, &variables);
    Values found = {0};

    array_foreach (value, &variables.derived) {
        Trace uses = {0};

        if (!is_mixed(&variables, &results, *value))
            continue;
        trace_address(unit, &uses, *value);
        if (is_written(&uses))
            *array_push(unit->arena, &found) = *value;
    }
    return found;
}

static bool stores_address_of_variable(Unit *unit) {
    Trace variables = trace_variables(unit);

    array_foreach (place, &variables.escapes)
        if (LLVMIsAStoreInst(*place))
            return true;
    return false;
}

/* Unoptimised code chooses by assigning to a variable. A copy shows whether this module does. */
int reveal_mixed_pointers(Unit *unit) {
    if (unit->backend != BACKEND_NVVM || !stores_address_of_variable(unit))
        return 0;

    LLVMModuleRef module = TAKE(unit->module, LLVMCloneModule(unit->module));
    int r = run_on_every_function(unit, "sroa");
    bool has_some = r >= 0 && mixed_pointers(unit).count > 0;

    LLVMDisposeModule(TAKE(unit->module, module));
    if (has_some)
        r = run_on_every_function(unit, "sroa");
    return r < 0 ? r : has_some;
}

int rewrite_mixed_pointers(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Values choices = mixed_pointers(unit);

    array_foreach (choice, &choices)
        hide(unit, *choice);
    return choices.count > 0;
}
