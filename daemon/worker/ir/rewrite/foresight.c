#include "daemon/worker/ir/rewrite/foresight.h"

#define MAX_DEPTH 16
#define MAX_STEPS 512
#define MAX_DISTANCE 256 /* in instructions, from a load back to the store that it reads */

/* False, and then nothing is to be left, if the search has gone far enough. */
static bool enter(Foresight *search) {
    if (search->depth == MAX_DEPTH || search->steps == MAX_STEPS)
        return false;
    search->depth++;
    search->steps++;
    return true;
}

static void leave(Foresight *search) {
    search->depth--;
}

static bool stores_for(Value store, Value load) {
    return LLVMIsAStoreInst(store) && LLVMGetOperand(store, 1) == LLVMGetOperand(load, 0) &&
           LLVMTypeOf(LLVMGetOperand(store, 0)) == LLVMTypeOf(load);
}

static void add_stored(Unit *unit, Value load, Values *sources) {
    Value earlier = load;

    for (unsigned i = 0; i < MAX_DISTANCE && (earlier = LLVMGetPreviousInstruction(earlier)); i++)
        if (stores_for(earlier, load)) {
            *array_push(unit->arena, sources) = LLVMGetOperand(earlier, 0);
            return;
        }
    use_foreach (use, LLVMGetOperand(load, 0))
        if (stores_for(LLVMGetUser(use), load))
            *array_push(unit->arena, sources) = LLVMGetOperand(LLVMGetUser(use), 0);
}

static bool is_plain_call(Value call, Value function) {
    return LLVMIsACallInst(call) && LLVMGetCalledValue(call) == function &&
           LLVMGetCalledFunctionType(call) == LLVMGlobalGetValueType(function);
}

static void add_arguments(Unit *unit, Value parameter, Values *sources) {
    Value function = LLVMGetParamParent(parameter);
    unsigned index = 0;

    while (LLVMGetParam(function, index) != parameter)
        index++;
    use_foreach (use, function)
        if (is_plain_call(LLVMGetUser(use), function))
            *array_push(unit->arena, sources) = LLVMGetOperand(LLVMGetUser(use), index);
}

static void add_results(Unit *unit, Value call, Values *sources) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));

    if (!callee || !is_plain_call(call, callee))
        return;
    block_foreach (block, callee)
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block)))
            *array_push(unit->arena, sources) =
                LLVMGetOperand(LLVMGetBasicBlockTerminator(block), 0);
}

Values sources_of(Unit *unit, Value x) {
    Values sources = {0};

    if (LLVMIsAArgument(x))
        add_arguments(unit, x, &sources);
    else if (LLVMIsALoadInst(x) && LLVMIsAAllocaInst(LLVMGetOperand(x, 0)))
        add_stored(unit, x, &sources);
    else if (LLVMIsACallInst(x))
        add_results(unit, x, &sources);
    else if (LLVMIsASelectInst(x) || LLVMIsAPHINode(x) || LLVMIsAFreezeInst(x))
        for (int i = LLVMIsASelectInst(x) ? 1 : 0; i < LLVMGetNumOperands(x); i++)
            *array_push(unit->arena, &sources) = LLVMGetOperand(x, i);
    return sources;
}

static void add_terms(Foresight *search, Value x, Values *terms) {
    if (!enter(search))
        return;

    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    bool is_sum = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMOr || LLVMIsACastInst(x);
    Values sources = sources_of(search->unit, x);

    *array_push(search->unit->arena, terms) = x;
    for (int i = 0; is_sum && i < LLVMGetNumOperands(x); i++)
        add_terms(search, LLVMGetOperand(x, i), terms);
    array_foreach (source, &sources)
        add_terms(search, *source, terms);
    leave(search);
}

Values terms_of(Unit *unit, Value x) {
    Values terms = {0};

    add_terms(&(Foresight){unit}, x, &terms);
    return terms;
}

bool constants_contain(const Constants *values, Value constant) {
    for (unsigned i = 0; i < values->count; i++)
        if (values->items[i] == constant)
            return true;
    return false;
}

static void add(Constants *values, Value constant) {
    if (LLVMIsAConstantInt(constant) && values->count < MAX_CONSTANTS &&
        !constants_contain(values, constant))
        values->items[values->count++] = constant;
}

static bool add_flag(Constants *values, Value model) {
    add(values, number_like(model, 0));
    add(values, number_like(model, 1));
    values->is_chosen = true;
    return true;
}

/* The builder folds these, and so emits nothing. */
static bool foresee_arithmetic(Foresight *search, Value x, Constants *values) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    Constants left = {0}, right = {0};

    if (!foresee(search, LLVMGetOperand(x, 0), &left) ||
        (LLVMIsABinaryOperator(x) && !foresee(search, LLVMGetOperand(x, 1), &right)))
        return false;
    for (unsigned i = 0; i < left.count; i++) {
        if (LLVMIsACastInst(x))
            add(values, emit_cast(search->unit, opcode, left.items[i], LLVMTypeOf(x)));
        for (unsigned j = 0; j < right.count; j++)
            add(values,
                LLVMBuildBinOp(search->unit->builder, opcode, left.items[i], right.items[j], ""));
    }
    values->is_chosen |= left.is_chosen || right.is_chosen;
    return true;
}

/* Each call is inlined by itself, so one that passes what is known is enough for a parameter. */
static bool foresee_sources(Foresight *search, Value x, Constants *values) {
    Values sources = sources_of(search->unit, x);
    Constants found = *values;
    bool is_known = false;

    array_foreach (source, &sources)
        if (foresee(search, *source, &found))
            is_known = true;
        else if (!search->takes_any_way && !LLVMIsAArgument(x))
            return false;
    found.is_chosen |= is_known && sources.count > 1 && !LLVMIsAArgument(x);
    *values = found;
    return is_known;
}

bool foresee(Foresight *search, Value x, Constants *values) {
    if (!type_is(LLVMTypeOf(x), LLVMIntegerTypeKind))
        return false;
    if (LLVMIsAConstant(x)) {
        add(values, x);
        return true;
    }
    if (width_of(x) == 1)
        return add_flag(values, x);
    if (LLVMIsALoadInst(x) && !LLVMIsAAllocaInst(LLVMGetOperand(x, 0)))
        return search->memory_holds_flags && add_flag(values, x);
    if (!enter(search))
        return false;

    bool is_known = LLVMIsABinaryOperator(x) || LLVMIsACastInst(x)
                        ? foresee_arithmetic(search, x, values)
                        : foresee_sources(search, x, values);

    leave(search);
    return is_known;
}
