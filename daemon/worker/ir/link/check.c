#include "daemon/worker/ir/link/check.h"

#include "daemon/worker/ir/graph.h"
#include "daemon/worker/ir/supplied.h"
#include "daemon/worker/ir/symbols.h"

static LLVMValueRef first_user(LLVMValueRef symbol) {
    use_foreach (use, symbol)
        if (LLVMIsAInstruction(LLVMGetUser(use)))
            return LLVMGetUser(use);
    return NULL;
}

static int check_symbol(Unit *unit, LLVMValueRef symbol, const Origins *origins, bool library) {
    const char *name = value_name(symbol);
    bool declared = LLVMIsDeclaration(symbol);

    if (declared && !LLVMGetFirstUse(symbol))
        return 0;

    int r = declared ? is_supplied(unit, symbol) : 1;

    if (r < 0)
        return r;
    if (r == 0 && !library)
        return unit_fail(unit, first_user(symbol), "undefined symbol %s, which %s uses",
                         job_demangle(unit->job, name), origin_of(unit, origins, name, false));
    if (is_ptx_name(name))
        return 0;
    unit->differs = true;
    if (is_internal(symbol))
        return 0;
    return unit_fail(unit, symbol,
                     "the exported name \"%s\" in %s is not legal in PTX, which takes only "
                     "letters, digits, _ and $, and reserves a few words",
                     name, origin_of(unit, origins, name, !declared));
}

static bool is_zero_or_undefined(LLVMValueRef constant) {
    if (LLVMIsNull(constant) || LLVMIsUndef(constant))
        return true;
    if (!LLVMIsAConstantStruct(constant) && !LLVMIsAConstantArray(constant) &&
        !LLVMIsAConstantVector(constant))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (!is_zero_or_undefined(LLVMGetOperand(constant, i)))
            return false;
    return true;
}

/* Front ends also write zeros where they mean nothing, and LLVM's back end takes those. */
static int check_initial_value(Unit *unit, LLVMValueRef variable) {
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(variable));
    LLVMValueRef value = LLVMGetInitializer(variable);

    if (!value || LLVMIsUndef(value) || (space != SPACE_SHARED && space != SPACE_LOCAL))
        return 0;

    const char *name = job_demangle(unit->job, value_name(variable));
    const char *memory = space == SPACE_SHARED ? "shared" : "local";

    if (!is_zero_or_undefined(value))
        return unit_fail(unit, variable,
                         "%s has an initial value, which %s memory cannot have: store it in the "
                         "kernel",
                         name, memory);
    unit_warn(unit, variable, "%s will not start as zeros: nothing initialises %s memory", name,
              memory);
    return 0;
}

/* A variable holds its initial value, and that holds the variables whose addresses it has. */
static void *held_constant(void *constant, unsigned index) {
    bool holds = LLVMIsAGlobalVariable(constant) || !LLVMIsAGlobalValue(constant);

    return holds && (int)index < LLVMGetNumOperands(constant) ? LLVMGetOperand(constant, index)
                                                              : NULL;
}

/* In PTX, an initial value can name only the variables that stand before it. */
static int check_cycles(Unit *unit) {
    Search search = {.arena = unit->arena, .successor = held_constant, .stops_at_cycle = true};
    Values cycle = {0};

    variable_foreach (variable, unit->module)
        if (!search_from(&search, variable))
            break;
    array_foreach (step, &search.path)
        if (LLVMIsAGlobalVariable(step->node))
            *array_push(unit->arena, &cycle) = step->node;
    if (!cycle.count)
        return 0;

    const char *name = job_demangle(unit->job, value_name(cycle.items[0]));
    const char *other = job_demangle(unit->job, value_name(cycle.items[cycle.count - 1]));

    return unit_fail(unit, cycle.items[0],
                     "the initial value of %s leads back to its own address%s%s, which PTX cannot "
                     "say: set the pointer at run time",
                     name, cycle.count > 1 ? " through " : "", cycle.count > 1 ? other : "");
}

int link_check(Unit *unit, const Origins *origins) {
    Values symbols = symbols_of(unit, unit->module);
    bool library = is_library(unit);
    unsigned errors = 0;

    for (size_t i = 0; i < symbols.count && errors < MAX_REPORTED; i++)
        errors += check_symbol(unit, symbols.items[i], origins, library) < 0;
    variable_foreach (variable, unit->module)
        errors += errors < MAX_REPORTED && check_initial_value(unit, variable) < 0;
    return errors ? -EINVAL : check_cycles(unit);
}
