/*
 * Hides a pointer that is chosen between a local variable and other memory. libNVVM can delete a
 * store through it, as if that went to a variable which nothing reads, and can join accesses by the
 * variable's alignment. Arguments and results of calls are other memory to it, even if they point
 * to variables. A `byval` parameter is a variable.
 */

#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

typedef struct Origins {
    Trace variables;
    Trace passed, returned; /* those that came as an argument, and as a call's result */
} Origins;

static bool is_variable(Value object) {
    return LLVMIsAAllocaInst(object) || is_byval(object);
}

static bool may_stay_a_call(Value value) {
    Value callee = LLVMIsACallInst(value) ? LLVMIsAFunction(LLVMGetCalledValue(value)) : NULL;

    return callee && !LLVMGetIntrinsicID(callee) && !has_attribute(callee, "alwaysinline");
}

static Origins trace_origins(Unit *unit) {
    Origins origins = {trace_variables(unit)};

    function_foreach (function, unit->module)
        for (unsigned i = 0; i < LLVMCountParams(function); i++)
            if (byval_type(function, i))
                trace_address(unit, &origins.variables, LLVMGetParam(function, i));
    array_foreach (value, &origins.variables.derived)
        if (may_stay_a_call(*value))
            trace_address(unit, &origins.returned, *value);
        else if (LLVMIsAArgument(*value) && !is_variable(*value))
            trace_address(unit, &origins.passed, *value);
    return origins;
}

static bool is_mixed(const Origins *origins, Value choice) {
    bool has_own = false, has_passed = false;

    if (!(LLVMIsASelectInst(choice) || LLVMIsAPHINode(choice)) ||
        !type_is(LLVMTypeOf(choice), LLVMPointerTypeKind))
        return false;
    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++) {
        Value option = LLVMGetOperand(choice, i);

        if (LLVMIsNull(option) || LLVMIsUndef(option))
            continue;
        if (!set_has(&origins->variables.seen, option) || set_has(&origins->returned.seen, option))
            return true;
        if (is_variable(underlying_object(option)))
            has_own = true;
        else
            has_passed |= set_has(&origins->passed.seen, option);
    }
    return has_own && has_passed;
}

static void hide(Unit *unit, Value choice) {
    Value after = LLVMGetNextInstruction(choice);

    while (LLVMIsAPHINode(after))
        after = LLVMGetNextInstruction(after);
    LLVMPositionBuilderBefore(unit->builder, after);
    hide_address(unit, choice);
}

/* An aligned load alone, as of the result of std::min(), has no other to be joined with. */
static bool may_be_joined(Unit *unit, Value load) {
    return LLVMIsALoadInst(load) && (LLVMIsAGetElementPtrInst(LLVMGetOperand(load, 0)) ||
                                     LLVMGetAlignment(load) < size_of(unit, LLVMTypeOf(load)));
}

static bool reads_fields_of_variable(Unit *unit, Value choice, const Trace *uses) {
    bool has_variable = false;

    for (int i = 0; i < LLVMGetNumOperands(choice); i++)
        has_variable |= is_variable(underlying_object(LLVMGetOperand(choice, i)));
    array_foreach (value, &uses->derived)
        use_foreach (use, *value)
            if (may_be_joined(unit, LLVMGetUser(use)))
                return has_variable;
    return false;
}

static Values mixed_pointers(Unit *unit) {
    Origins origins = trace_origins(unit);
    Values found = {0};

    array_foreach (value, &origins.variables.derived) {
        Trace uses = {0};

        if (!is_mixed(&origins, *value))
            continue;
        trace_address(unit, &uses, *value);
        if (is_written(&uses) || reads_fields_of_variable(unit, *value, &uses))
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
