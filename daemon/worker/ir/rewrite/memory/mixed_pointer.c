/*
 * Hides a pointer that is chosen between a local variable and other memory. libNVVM can delete a
 * store through it, as if that went to a variable which nothing reads, and can join accesses by the
 * variable's alignment. Arguments and results of calls are other memory to it, even if they point
 * to variables. A `byval` parameter may be either.
 */

#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

typedef struct Origins {
    Trace variables; /* local ones and parameters */
    Trace locals, parameters;
    Trace passed; /* those that came as an argument */
    Trace opaque; /* those that came as a call's result, or through an integer */
} Origins;

static bool is_variable(Value object) {
    return LLVMIsAAllocaInst(object) || is_byval(object);
}

static bool may_stay_a_call(Value value) {
    Value callee = LLVMIsACallInst(value) ? LLVMIsAFunction(LLVMGetCalledValue(value)) : NULL;

    return callee && !LLVMGetIntrinsicID(callee) && !has_attribute(callee, "alwaysinline");
}

static Origins trace_origins(Unit *unit) {
    Origins origins = {trace_variables(unit), .locals = trace_variables(unit)};

    function_foreach (function, unit->module)
        for (unsigned i = 0; i < LLVMCountParams(function); i++)
            if (byval_type(function, i)) {
                trace_address(unit, &origins.variables, LLVMGetParam(function, i));
                trace_address(unit, &origins.parameters, LLVMGetParam(function, i));
            }
    array_foreach (value, &origins.variables.derived)
        if (may_stay_a_call(*value) || LLVMIsAIntToPtrInst(*value))
            trace_address(unit, &origins.opaque, *value);
        else if (LLVMIsAArgument(*value) && !is_variable(*value))
            trace_address(unit, &origins.passed, *value);
    return origins;
}

static bool is_choice(Value value) {
    return (LLVMIsASelectInst(value) || LLVMIsAPHINode(value)) &&
           type_is(LLVMTypeOf(value), LLVMPointerTypeKind);
}

/* A walk through one parameter stays in its space, which is faster. */
static bool mixes_parameter(const Origins *origins, Value choice) {
    Value first = NULL;

    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++) {
        Value object = underlying_object(LLVMGetOperand(choice, i));

        if (is_byval(object) && first && object != first)
            return true;
        first = is_byval(object) ? object : first;
    }
    return set_has(&origins->parameters.seen, choice) && set_has(&origins->locals.seen, choice);
}

static bool is_mixed(const Origins *origins, Value choice) {
    bool has_own = false, has_passed = false;

    if (!is_choice(choice))
        return false;
    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++) {
        Value option = LLVMGetOperand(choice, i);

        if (LLVMIsNull(option) || LLVMIsUndef(option))
            continue;
        if (!set_has(&origins->variables.seen, option) || set_has(&origins->opaque.seen, option))
            return true;
        if (is_variable(underlying_object(option)))
            has_own = true;
        else
            has_passed |= set_has(&origins->passed.seen, option);
    }
    return (has_own && has_passed) || mixes_parameter(origins, choice);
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

    /* What is hidden is other memory in a later choice. */
    array_foreach (value, &origins.variables.derived)
        if (is_mixed(&origins, *value))
            trace_address(unit, &origins.opaque, *value);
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

static bool chooses_argument(const Origins *origins, Value value) {
    for (int i = 0; is_choice(value) && i < LLVMGetNumOperands(value); i++)
        if (set_has(&origins->passed.seen, LLVMGetOperand(value, i)))
            return true;
    return false;
}

/* Unoptimised code chooses by assigning to a variable, or in a function that will be inlined. */
static bool may_choose_unseen(const Origins *origins) {
    array_foreach (place, &origins->variables.escapes)
        if (LLVMIsAStoreInst(*place))
            return true;
    array_foreach (value, &origins->passed.derived)
        if (chooses_argument(origins, *value))
            return true;
    return false;
}

static bool may_be_inlined(const Graph *calls, Value function) {
    return !is_kernel(function) && !has_attribute(function, "noinline") &&
           !is_replaceable(function) && !graph_on_cycle(calls, function);
}

/* As libNVVM will: puts variables into registers, and then inlines what has their addresses. */
static int simplify(Unit *unit) {
    int r = run_on_every_function(unit, "sroa");

    if (r < 0)
        return r;

    Origins origins = trace_origins(unit);

    if (!may_choose_unseen(&origins))
        return 0;

    Graph calls = call_graph(unit);

    array_foreach (value, &origins.variables.derived) {
        Value function = LLVMIsAArgument(*value) ? LLVMGetParamParent(*value) : NULL;

        if (function && may_be_inlined(&calls, function))
            add_attribute(function, LLVMAttributeFunctionIndex,
                          new_attribute(unit, "alwaysinline"));
    }
    if (unit_run_passes(unit, "always-inline") < 0)
        return -EINVAL;
    rewrite_allocas(unit); /* those of `byval` arguments are new */
    return run_on_every_function(unit, "sroa");
}

/* A copy shows whether that brings out a choice, so other modules stay as they are. */
int reveal_mixed_pointers(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Origins origins = trace_origins(unit);

    if (!may_choose_unseen(&origins))
        return 0;

    LLVMModuleRef module = TAKE(unit->module, LLVMCloneModule(unit->module));
    int r = simplify(unit);
    bool has_some = r >= 0 && mixed_pointers(unit).count > 0;

    LLVMDisposeModule(TAKE(unit->module, module));
    if (has_some)
        r = simplify(unit);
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
