/* Applies the rules of expand.h to a module, until none is left that has anything to do. */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

#define INTRINSIC_PREFIX "llvm."

static const Rule *const tables[] = {integer_rules,    bit_rules,    float_rules,  maths_rules,
                                     conversion_rules, vector_rules, packed_rules, misc_rules};

typedef ARRAY(const Rule *) Rules;

typedef struct Expander {
    Unit *unit;
    Map rules_by_intrinsic; /* the declaration of each that was met, to its Rules */
    Rules instruction_rules;
} Expander;

Value expand_to_itself(Unit *unit, const Operation *operation) {
    if (!operation->derived)
        return NULL;

    Value operands[] = {operation->x, operation->y, operation->z}, result;
    LLVMOpcode opcode = operation->rule->opcode;

    if (operation->rule->intrinsic)
        result = emit_intrinsic(unit, operation->rule->intrinsic, operands,
                                LLVMGetNumArgOperands(operation->instruction));
    else if (opcode == LLVMFCmp)
        result = emit_fcmp(unit, operation->x, LLVMGetFCmpPredicate(operation->instruction),
                           operation->y);
    else if (operation->y)
        result = LLVMBuildBinOp(unit->builder, opcode, operation->x, operation->y, "");
    else
        result = emit_cast(unit, opcode, operation->x, operation->type);

    if (LLVMIsAInstruction(result) && LLVMCanValueUseFastMathFlags(result) &&
        LLVMCanValueUseFastMathFlags(operation->instruction))
        LLVMSetFastMathFlags(result, LLVMGetFastMathFlags(operation->instruction));
    return result;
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

static bool is_wanted(const Unit *unit, const Rule *rule) {
    if (unit->backend == BACKEND_LLVM)
        return rule->flags & RULE_ALWAYS;
    return !(rule->flags & RULE_OLD) || unit->arch.number < MODERN_READER_ARCH;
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

    if (is_foreign(operation.type))
        return NULL;
    for (unsigned i = 0; i < MIN(count, MAX_RULE_OPERANDS); i++) {
        operation.operands[i] = LLVMGetOperand(instruction, i);
        if (is_foreign(LLVMTypeOf(operation.operands[i])))
            return NULL;
    }
    if (rule->applies && !rule->applies(unit, instruction))
        return NULL;

    LLVMPositionBuilderBefore(unit->builder, instruction);
    if (rule->flags & RULE_LANES && type_is(LLVMTypeOf(operation.x), LLVMVectorTypeKind))
        return expand_lanes(unit, &operation);
    return expand_scalar(unit, &operation);
}

static bool is_rule_for(Unit *unit, const Rule *rule, Value intrinsic) {
    if (!intrinsic || !rule->intrinsic)
        return !intrinsic && !rule->intrinsic;
    if (!startswith(value_name(intrinsic) + strlen(INTRINSIC_PREFIX), rule->intrinsic))
        return false;

    const char *name = arena_printf(unit->arena, INTRINSIC_PREFIX "%s", rule->intrinsic);

    return LLVMLookupIntrinsicID(name, strlen(name)) == LLVMGetIntrinsicID(intrinsic);
}

/* Without an intrinsic, the rules for instructions. */
static void collect_rules(Unit *unit, Value intrinsic, Rules *rules) {
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const Rule *rule = tables[i]; rule->expand; rule++)
            if (is_wanted(unit, rule) && is_rule_for(unit, rule, intrinsic))
                *array_push(unit->arena, rules) = rule;
}

static Value expand_call(Expander *expander, Value call) {
    Unit *unit = expander->unit;
    Value callee = LLVMGetCalledValue(call), result = NULL;

    if (!LLVMIsAFunction(callee) || !LLVMGetIntrinsicID(callee))
        return NULL;

    MapValue *slot = map_slot(unit->arena, &expander->rules_by_intrinsic, callee);

    if (!slot->pointer) {
        slot->pointer = arena_new(unit->arena, Rules, 1);
        collect_rules(unit, callee, slot->pointer);
    }

    const Rules *rules = slot->pointer;

    for (size_t i = 0; i < rules->count && !result; i++)
        result = apply(unit, rules->items[i], call);
    return result ?: expand_constrained(unit, call);
}

static bool is_usual(Type type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMIntegerTypeKind:
        return integer_bits(type) <= 64;
    case LLVMBFloatTypeKind:
    case LLVMVectorTypeKind:
    case LLVMStructTypeKind:
    case LLVMArrayTypeKind:
        return false;
    default:
        return true;
    }
}

static Value expand_instruction(Expander *expander, Value instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    Value result = NULL;

    if (opcode == LLVMCall)
        return expand_call(expander, instruction);
    if (opcode != LLVMFRem && opcode != LLVMVAArg && is_usual(LLVMTypeOf(instruction)) &&
        (LLVMGetNumOperands(instruction) == 0 ||
         is_usual(LLVMTypeOf(LLVMGetOperand(instruction, 0)))))
        return NULL;

    array_foreach (rule, &expander->instruction_rules)
        if ((*rule)->opcode == opcode && !result)
            result = apply(expander->unit, *rule, instruction);
    return result;
}

static bool expand_block(Expander *expander, LLVMBasicBlockRef block) {
    Value done = NULL, instruction;
    bool changed = false;

    while ((instruction = done ? LLVMGetNextInstruction(done) : LLVMGetFirstInstruction(block))) {
        Value result = expand_instruction(expander, instruction);

        if (result)
            replace_instruction(instruction, result);
        else
            done = instruction;
        changed |= result != NULL;
    }
    return changed;
}

int rewrite_operations(Unit *unit) {
    Expander expander = {.unit = unit};
    bool changed = false;

    collect_rules(unit, NULL, &expander.instruction_rules);
    /* Unlike function_foreach, this reaches the helpers that are added on the way. */
    for (Value function = LLVMGetFirstFunction(unit->module); function;
         function = LLVMGetNextFunction(function))
        block_foreach (block, function)
            changed |= expand_block(&expander, block);
    return changed;
}
