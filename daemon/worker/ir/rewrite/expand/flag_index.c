/*
 * libNVVM computes one address from another that has the same index. If its optimiser finds that
 * the index is an i1 extended to 0 or -1, it steps in the wrong direction. So what may turn out to
 * be that, once variables are in registers and functions are inlined, goes through a move.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"

#define MAX_CONSTANTS 16
#define MAX_DEPTH 16
#define MAX_STEPS 512

/* Some of the values that an integer can have. */
typedef struct Constants {
    Value items[MAX_CONSTANTS];
    unsigned count;
    bool is_chosen; /* at run time, and not only by who calls */
} Constants;

typedef struct Evaluation {
    Unit *unit;
    unsigned depth, steps;
    bool memory_holds_flags;
} Evaluation;

/* Adds the values of x. False if it depends on more than flags and constants, or on itself. */
static bool evaluate(Evaluation *e, Value x, Constants *values);

static bool contains(const Constants *values, Value constant) {
    for (unsigned i = 0; i < values->count; i++)
        if (values->items[i] == constant)
            return true;
    return false;
}

static void add(Constants *values, Value constant) {
    if (LLVMIsAConstantInt(constant) && values->count < MAX_CONSTANTS &&
        !contains(values, constant))
        values->items[values->count++] = constant;
}

static bool add_flag(Constants *values, Value model) {
    add(values, number_like(model, 0));
    add(values, number_like(model, 1));
    return values->is_chosen = true;
}

static bool evaluate_choice(Evaluation *e, Value choice, Constants *values) {
    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++)
        if (!evaluate(e, LLVMGetOperand(choice, i), values))
            return false;
    return values->is_chosen = true;
}

/* The builder folds these, and so emits nothing. */
static bool evaluate_arithmetic(Evaluation *e, Value x, Constants *values) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    Constants left = {0}, right = {0};

    if (!evaluate(e, LLVMGetOperand(x, 0), &left) ||
        (LLVMIsABinaryOperator(x) && !evaluate(e, LLVMGetOperand(x, 1), &right)))
        return false;
    for (unsigned i = 0; i < left.count; i++) {
        if (LLVMIsACastInst(x))
            add(values, emit_cast(e->unit, opcode, left.items[i], LLVMTypeOf(x)));
        for (unsigned j = 0; j < right.count; j++)
            add(values,
                LLVMBuildBinOp(e->unit->builder, opcode, left.items[i], right.items[j], ""));
    }
    values->is_chosen |= left.is_chosen || right.is_chosen;
    return true;
}

/* What an instruction stores where the load reads, or NULL. */
static Value stored_for(Value load, Value store) {
    if (!LLVMIsAStoreInst(store) || LLVMGetOperand(store, 1) != LLVMGetOperand(load, 0))
        return NULL;
    return LLVMTypeOf(LLVMGetOperand(store, 0)) == LLVMTypeOf(load) ? LLVMGetOperand(store, 0)
                                                                    : NULL;
}

static bool evaluate_variable(Evaluation *e, Value load, Constants *values) {
    Value earlier = load;
    unsigned stores = 0;

    for (unsigned i = 0; i < MAX_STEPS && (earlier = LLVMGetPreviousInstruction(earlier)); i++)
        if (stored_for(load, earlier))
            return evaluate(e, stored_for(load, earlier), values);
    use_foreach (use, LLVMGetOperand(load, 0)) {
        Value stored = stored_for(load, LLVMGetUser(use));

        if (stored && !evaluate(e, stored, values))
            return false;
        stores += stored != NULL;
    }
    values->is_chosen |= stores > 1;
    return stores > 0;
}

/* Each call is inlined by itself, so one that passes a flag is enough. */
static bool evaluate_parameter(Evaluation *e, Value parameter, Constants *values) {
    Value function = LLVMGetParamParent(parameter);
    unsigned index = 0;
    bool is_known = false;

    while (LLVMGetParam(function, index) != parameter)
        index++;
    use_foreach (use, function) {
        Value call = LLVMIsACallInst(LLVMGetUser(use));

        if (call && LLVMGetCalledValue(call) == function &&
            LLVMGetCalledFunctionType(call) == LLVMGlobalGetValueType(function))
            is_known |= evaluate(e, LLVMGetOperand(call, index), values);
    }
    return is_known;
}

static bool evaluate_call(Evaluation *e, Value call, Constants *values) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    unsigned returns = 0;

    if (!callee || LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(callee))
        return false;
    block_foreach (block, callee) {
        Value end = LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block));

        if (end && !evaluate(e, LLVMGetOperand(end, 0), values))
            return false;
        returns += end != NULL;
    }
    values->is_chosen |= returns > 1;
    return returns > 0;
}

static bool evaluate_source(Evaluation *e, Value x, Constants *values) {
    if (LLVMIsAArgument(x))
        return evaluate_parameter(e, x, values);
    if (LLVMIsALoadInst(x) && LLVMIsAAllocaInst(LLVMGetOperand(x, 0)))
        return evaluate_variable(e, x, values);
    if (LLVMIsALoadInst(x))
        return e->memory_holds_flags && add_flag(values, x);
    if (LLVMIsACallInst(x))
        return evaluate_call(e, x, values);
    if (LLVMIsASelectInst(x) || LLVMIsAPHINode(x))
        return evaluate_choice(e, x, values);
    if (LLVMIsAFreezeInst(x))
        return evaluate(e, LLVMGetOperand(x, 0), values);
    return (LLVMIsABinaryOperator(x) || LLVMIsACastInst(x)) && evaluate_arithmetic(e, x, values);
}

static bool evaluate(Evaluation *e, Value x, Constants *values) {
    if (!type_is(LLVMTypeOf(x), LLVMIntegerTypeKind))
        return false;
    if (LLVMIsAConstant(x)) {
        add(values, x);
        return true;
    }
    if (width_of(x) == 1)
        return add_flag(values, x);
    if (e->depth == MAX_DEPTH || e->steps == MAX_STEPS)
        return false;

    Constants more = *values;

    e->steps++;
    e->depth++;
    bool is_known = evaluate_source(e, x, &more);
    e->depth--;
    *values = is_known ? more : *values;
    return is_known;
}

static bool is_negation(Value x) {
    return LLVMGetInstructionOpcode(x) == LLVMSub && LLVMIsNull(LLVMGetOperand(x, 0));
}

/* A plain negation is rare enough to suspect whatever it takes from memory. */
static bool may_be_negated_flag(Unit *unit, Value x) {
    Evaluation evaluation = {unit, .memory_holds_flags = is_negation(x)};
    Constants values = {0};

    return unit->backend == BACKEND_NVVM && is_machine_width(width_of(x)) &&
           evaluate(&evaluation, x, &values) && values.is_chosen &&
           contains(&values, number_like(x, 0)) && contains(&values, number_like(x, -1));
}

static bool negates(Value instruction) {
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        if (LLVMGetOperand(instruction, i) == number_like(instruction, -1))
            return true;
    return LLVMGetInstructionOpcode(instruction) == LLVMSub ||
           (LLVMIsASExtInst(instruction) && width_of(LLVMGetOperand(instruction, 0)) == 1);
}

/* The result may reach an address by ways that cannot be followed back. */
static bool negates_flag(Unit *unit, Value instruction) {
    return width_of(instruction) && negates(instruction) &&
           may_be_negated_flag(unit, instruction) && core_has(unit, instruction) &&
           is_seen(instruction);
}

static Value hide_indexes(Unit *unit, const Operation *op) {
    Value copy = NULL;

    for (int i = 1; i < LLVMGetNumOperands(op->instruction); i++) {
        Value index = LLVMGetOperand(op->instruction, i);

        if (LLVMIsAConstant(index) || !may_be_negated_flag(unit, index))
            continue;
        copy = copy ?: LLVMInstructionClone(op->instruction);
        LLVMSetOperand(copy, i, emit_hidden(unit, index));
    }
    if (copy)
        LLVMInsertIntoBuilder(unit->builder, copy);
    return copy;
}

const Rule flag_index_rules[] = {
    {NULL, hide_result, RULE_CORE, .opcode = ANY_ARITHMETIC, .applies = negates_flag},
    {NULL, hide_indexes, RULE_CORE, .opcode = LLVMGetElementPtr},
    {0},
};
