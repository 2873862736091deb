/* Applies the rules of expand.h to a module, until none is left that has anything to do. */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

#define INTRINSIC_PREFIX "llvm."

/* The first rule that has something to do is taken. */
static const Rule *const tables[] = {
    integer_rules, bit_rules,      exactness_rules, comparison_rules,
    float_rules,   directed_rules, maths_rules,     conversion_rules,
    vector_rules,  misc_rules,     hiding_rules,    space_rules,
    index_rules,   access_rules,   lane_rules,      width_rules,
};

typedef ARRAY(const Rule *) Rules;

typedef struct Expander {
    Unit *unit;
    bool to_core, is_last, changed;
    Map rules; /* each intrinsic's declaration and each opcode that was met, to its Rules */
} Expander;

static Value emit_operation(Unit *unit, const Operation *op) {
    Value model = op->instruction, operands[] = {op->x, op->y, op->z};
    LLVMOpcode opcode = LLVMGetInstructionOpcode(model);

    switch (opcode) {
    case LLVMCall:
        return emit_intrinsic(unit, op->rule->intrinsic, operands, LLVMGetNumArgOperands(model));
    case LLVMICmp:
        return emit_icmp(unit, op->x, LLVMGetICmpPredicate(model), op->y);
    case LLVMFCmp:
        return emit_fcmp(unit, op->x, LLVMGetFCmpPredicate(model), op->y);
    case LLVMSelect:
        return emit_select(unit, op->x, op->y, op->z);
    case LLVMFNeg:
        return LLVMBuildFNeg(unit->builder, op->x, "");
    case LLVMFreeze:
        return LLVMBuildFreeze(unit->builder, op->x, "");
    default:
        return op->y ? LLVMBuildBinOp(unit->builder, opcode, op->x, op->y, "")
                     : emit_cast(unit, opcode, op->x, op->type);
    }
}

Value emit_again(Unit *unit, const Operation *operation) {
    Value model = operation->instruction, result = emit_operation(unit, operation);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(model);

    if (!LLVMIsAInstruction(result) || result == operation->x)
        return result;
    if (LLVMCanValueUseFastMathFlags(result) && LLVMCanValueUseFastMathFlags(model))
        LLVMSetFastMathFlags(result, LLVMGetFastMathFlags(model));
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl) {
        LLVMSetNSW(result, LLVMGetNSW(model));
        LLVMSetNUW(result, LLVMGetNUW(model));
    }
    return result;
}

Value expand_to_itself(Unit *unit, const Operation *operation) {
    return operation->derived ? emit_again(unit, operation) : NULL;
}

bool is_outside_core(Unit *unit, Value instruction) {
    return !core_has(unit, instruction);
}

bool involves_parts(Unit *unit, Value value) {
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (has_parts(unit, LLVMTypeOf(LLVMGetOperand(value, i))))
            return true;
    return has_parts(unit, LLVMTypeOf(value));
}

/* An intrinsic with two results returns them as a structure; these three see through that. */

static unsigned result_count(Type type) {
    return type_is(type, LLVMStructTypeKind) ? member_count(type) : 1;
}

static Type result_type(Type type, unsigned index) {
    return type_is(type, LLVMStructTypeKind) ? member_type(type, index) : type;
}

static Value result_of(Unit *unit, Value value, unsigned index) {
    return type_is(LLVMTypeOf(value), LLVMStructTypeKind) ? emit_member(unit, value, index) : value;
}

static Type map_results(Type type, Type (*map)(Type)) {
    if (!type_is(type, LLVMStructTypeKind))
        return map(type);

    Type members[] = {map(member_type(type, 0)), map(member_type(type, 1))};

    return LLVMStructTypeInContext(LLVMGetTypeContext(type), members, ARRAY_SIZE(members), false);
}

static Value join_results(Unit *unit, Type type, Value *results) {
    return type_is(type, LLVMStructTypeKind) ? emit_compose(unit, type, results) : results[0];
}

static Type promoted(Type type) {
    return is_short_float(type) ? LLVMFloatTypeInContext(LLVMGetTypeContext(type)) : type;
}

/* float has more than twice their digits, so rounding twice gives what rounding once would. */
static Value expand_scalar(Unit *unit, const Operation *operation) {
    if (!(operation->rule->flags & RULE_PROMOTE) || !is_short_float(LLVMTypeOf(operation->x)))
        return operation->rule->expand(unit, operation);

    Operation wide = *operation;
    Value results[2];

    wide.derived = true;
    wide.type = map_results(operation->type, promoted);
    for (unsigned i = 0; i < MAX_RULE_OPERANDS && wide.operands[i]; i++)
        wide.operands[i] =
            emit_cast(unit, LLVMFPExt, wide.operands[i], promoted(LLVMTypeOf(wide.operands[i])));

    Value result = operation->rule->expand(unit, &wide);

    for (unsigned i = 0; i < result_count(operation->type); i++)
        results[i] = emit_cast(unit, LLVMFPTrunc, result_of(unit, result, i),
                               result_type(operation->type, i));
    return join_results(unit, operation->type, results);
}

static Value expand_lanes(Unit *unit, const Operation *operation) {
    unsigned count = LLVMGetVectorSize(LLVMTypeOf(operation->x));
    Value *lanes = arena_new(unit->arena, Value, 2 * count), results[2];
    Operation lane = *operation;

    lane.derived = true;
    lane.type = map_results(operation->type, lane_type);
    for (unsigned i = 0; i < count; i++) {
        for (unsigned j = 0; j < MAX_RULE_OPERANDS && operation->operands[j]; j++)
            if (type_is(LLVMTypeOf(operation->operands[j]), LLVMVectorTypeKind))
                lane.operands[j] = emit_lane(unit, operation->operands[j], i);

        Value result = expand_scalar(unit, &lane);

        for (unsigned j = 0; j < result_count(lane.type); j++)
            lanes[j * count + i] = result_of(unit, result, j);
    }
    for (unsigned j = 0; j < result_count(lane.type); j++)
        results[j] = emit_compose(unit, result_type(operation->type, j), &lanes[j * count]);
    return join_results(unit, operation->type, results);
}

/*
 * LLVM's back end keeps the intrinsics that it knows, for its optimiser's sake. After that, it
 * keeps them only on the core's types.
 */
static bool is_wanted(const Expander *expander, const Rule *rule, Value instruction) {
    if (rule->flags & RULE_LAST && !expander->is_last && expander->changed)
        return false;
    if (rule->flags & RULE_CORE)
        return expander->to_core;
    if (expander->unit->backend == BACKEND_NVVM)
        return true;
    if (expander->to_core && rule->intrinsic)
        return involves_parts(expander->unit, instruction);
    return rule->flags & RULE_ALWAYS;
}

/* No GPU has these, and no rule knows them. */
static bool is_foreign(Type type) {
    if (type_is(type, LLVMStructTypeKind) && member_count(type) > 0)
        type = member_type(type, 0);
    return type_is(type, LLVMScalableVectorTypeKind) || is_long_float(type);
}

static Value apply(Unit *unit, const Rule *rule, Value instruction) {
    Operation operation = {instruction, rule, LLVMTypeOf(instruction), .derived = false};
    unsigned count = LLVMGetNumOperands(instruction) - (rule->intrinsic ? 1 : 0);

    if ((rule->applies && !rule->applies(unit, instruction)) || is_foreign(operation.type))
        return NULL;
    for (unsigned i = 0; i < MIN(count, MAX_RULE_OPERANDS); i++) {
        operation.operands[i] = LLVMGetOperand(instruction, i);
        if (is_foreign(LLVMTypeOf(operation.operands[i])))
            return NULL;
    }

    LLVMPositionBuilderBefore(unit->builder, instruction);
    if (rule->flags & RULE_LANES && type_is(LLVMTypeOf(operation.x), LLVMVectorTypeKind))
        return expand_lanes(unit, &operation);
    return expand_scalar(unit, &operation);
}

static bool works_by_lanes(Value instruction) {
    return LLVMIsABinaryOperator(instruction) || LLVMIsAUnaryOperator(instruction) ||
           LLVMIsACmpInst(instruction) || LLVMIsACastInst(instruction) ||
           LLVMIsASelectInst(instruction) || LLVMIsAFreezeInst(instruction);
}

static bool is_rule_for(Unit *unit, const Rule *rule, Value instruction, Value intrinsic) {
    if (!intrinsic && !rule->intrinsic)
        return rule->opcode == ANY_ARITHMETIC
                   ? works_by_lanes(instruction)
                   : rule->opcode == LLVMGetInstructionOpcode(instruction);
    if (!intrinsic || !rule->intrinsic ||
        !startswith(value_name(intrinsic) + strlen(INTRINSIC_PREFIX), rule->intrinsic))
        return false;

    const char *name = arena_printf(unit->arena, INTRINSIC_PREFIX "%s", rule->intrinsic);

    return LLVMLookupIntrinsicID(name, strlen(name)) == LLVMGetIntrinsicID(intrinsic);
}

static const Rules *rules_for(Expander *expander, Value instruction, Value intrinsic) {
    static const char opcodes[UINT8_MAX]; /* an address for each */
    Unit *unit = expander->unit;
    const void *key =
        intrinsic ? (void *)intrinsic : &opcodes[LLVMGetInstructionOpcode(instruction)];
    MapValue *slot = map_slot(unit->arena, &expander->rules, key);

    if (slot->pointer)
        return slot->pointer;

    Rules *rules = slot->pointer = arena_new(unit->arena, Rules, 1);

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const Rule *rule = tables[i]; rule->expand; rule++)
            if (is_rule_for(unit, rule, instruction, intrinsic))
                *array_push(unit->arena, rules) = rule;
    return rules;
}

static Value expand_instruction(Expander *expander, Value instruction) {
    Value callee = LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;
    Value intrinsic =
        callee && LLVMIsAFunction(callee) && LLVMGetIntrinsicID(callee) ? callee : NULL;
    const Rules *rules = rules_for(expander, instruction, intrinsic);

    array_foreach (rule, rules) {
        Value result = is_wanted(expander, *rule, instruction)
                           ? apply(expander->unit, *rule, instruction)
                           : NULL;

        if (result)
            return result;
    }
    return intrinsic ? expand_constrained(expander->unit, instruction) : NULL;
}

static void expand_block(Expander *expander, LLVMBasicBlockRef block) {
    Value done = NULL, instruction;

    while ((instruction = done ? LLVMGetNextInstruction(done) : LLVMGetFirstInstruction(block))) {
        Value result = expand_instruction(expander, instruction);

        if (result)
            replace_instruction(instruction, result);
        else
            done = instruction;
        expander->changed = expander->changed || result ||
                            (expander->to_core && is_outside_core(expander->unit, instruction));
    }
}

static bool expand_module(Expander *expander) {
    /* Unlike function_foreach, this reaches the helpers that are added on the way. */
    for (Value function = LLVMGetFirstFunction(expander->unit->module); function;
         function = LLVMGetNextFunction(function)) {
        if (expander->to_core)
            unfold_constants(expander->unit, function);
        block_foreach (block, function)
            expand_block(expander, block);
    }
    return expander->changed;
}

int rewrite_operations(Unit *unit) {
    bool changed = expand_module(&(Expander){.unit = unit});

    return check_constrained(unit) < 0 ? -EINVAL : changed;
}

int rewrite_to_core(Unit *unit, bool is_last) {
    bool changed = expand_module(
        &(Expander){unit, .to_core = true, .is_last = is_last, .changed = unit->differs});

    resolve_parts(unit);
    return changed;
}
