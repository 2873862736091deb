/*
 * Back ends misjudge indexes and counters that go down or wrap. An optimiser makes these patterns
 * from many others, so a move hides whatever may become one.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/value/foresight.h"

/* More than libNVVM unrolls of a loop whose count it knows only a bound of. */
#define MAX_ROUNDS 32
#define LARGE_STEP (1 << 30)

static bool is_given_to_old_reader(Unit *unit, Value instruction) {
    return is_old_reader(unit) && core_has(unit, instruction);
}

static bool is_word(Value x) {
    return type_is(LLVMTypeOf(x), LLVMIntegerTypeKind) && is_machine_width(width_of(x));
}

/* Unlike one that is extended afterwards, it has no known bits. */
static bool is_moved(Value x) {
    return is_assembly(LLVMIsATruncInst(x) ? LLVMGetOperand(x, 0) : x);
}

static bool is_negation(Value x) {
    return LLVMGetInstructionOpcode(x) == LLVMSub && LLVMIsNull(LLVMGetOperand(x, 0));
}

/*
 * libNVVM computes one address from another that has the same index, and steps the wrong way if
 * that is an i1 extended to 0 or -1. A plain negation is rare enough to suspect whatever it loads.
 */
static bool may_be_negated_flag(Unit *unit, Value x) {
    Foresight search = {unit, .memory_holds_flags = is_negation(x)};
    Findings values = {0};

    if (unit->backend != BACKEND_NVVM)
        return false;
    if (!foresee(&search, x, &values))
        return search.is_unsure && is_negation(x);
    return values.is_chosen && findings_contain(&values, number_like(x, 0)) &&
           findings_contain(&values, number_like(x, -1));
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
    return is_word(instruction) && negates(instruction) && may_be_negated_flag(unit, instruction) &&
           core_has(unit, instruction) && is_seen(instruction);
}

/* An optimiser also narrows a sum that is cut short afterwards. */
static bool may_wrap(Foresight *search, Value sum, unsigned bits, bool is_object_small) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(sum);

    if ((opcode != LLVMAdd && opcode != LLVMSub) || width_of(sum) > 64 ||
        (LLVMGetNSW(sum) && width_of(sum) == bits))
        return false;
    for (unsigned side = 0; side < 2; side++) {
        Findings steps = {0};

        foresee(search, LLVMGetOperand(sum, side), &steps);
        for (unsigned i = 0; !steps.is_chosen && i < steps.count; i++)
            if (bits < 32 || !is_object_small ||
                LLVMConstIntGetSExtValue(steps.items[i]) / LARGE_STEP != 0)
                return true;
    }
    return false;
}

/* Then a sum of 32 bits with a small constant cannot have wrapped: that leads a long way off. */
static bool stays_in_small_object(const Unit *unit, Value gep) {
    Value object = underlying_object(gep);

    return (LLVMIsInBounds(gep) || (LLVMGetOperand(gep, 0) == object && LLVMIsAAllocaInst(object) &&
                                    is_only_accessed(gep))) &&
           (LLVMIsAAllocaInst(object) || is_byval(object) || space_of(object) > SPACE_GLOBAL ||
            (LLVMIsAGlobalVariable(object) && !LLVMIsDeclaration(object) &&
             size_of(unit, LLVMGlobalGetValueType(object)) < LARGE_STEP));
}

/* All back ends take the 1 out of the index in `p[(int)(u + 1)]`, as if that could not wrap. */
static bool may_wrap_unseen(Unit *unit, Value gep, Value index) {
    Findings terms = terms_of(unit, index);
    Foresight search = {unit};
    unsigned narrowest = width_of(index);
    bool is_object_small = stays_in_small_object(unit, gep);

    array_foreach (term, &terms)
        if (LLVMIsASExtInst(*term) && width_of(LLVMGetOperand(*term, 0)) > 1)
            narrowest = MIN(narrowest, width_of(LLVMGetOperand(*term, 0)));
    if (narrowest == 64)
        return false;
    array_foreach (term, &terms)
        if (may_wrap(&search, *term, narrowest, is_object_small))
            return true;
    return (terms.is_partial || search.is_unsure) && (narrowest < 32 || !is_object_small);
}

static Value hide_index(Unit *unit, const Operation *op) {
    for (int i = 1; i < LLVMGetNumOperands(op->instruction); i++) {
        Value index = LLVMGetOperand(op->instruction, i);

        if (is_word(index) && !LLVMIsAConstant(index) && !is_moved(index) &&
            (may_be_negated_flag(unit, index) || may_wrap_unseen(unit, op->instruction, index)))
            return emit_hiding_operand(unit, op->instruction, i);
    }
    return NULL;
}

static bool is_word_for_old_reader(Unit *unit, Value instruction) {
    return is_given_to_old_reader(unit, instruction) && is_word(instruction) &&
           is_seen(instruction);
}

static bool has_negation(Unit *unit, Value sum) {
    Findings terms = terms_of(unit, sum);

    array_foreach (term, &terms)
        if (is_negation(*term))
            return true;
    return terms.is_partial;
}

/* A shift's factor is its amount. One that is unsure, or counts down, may be negative. */
static Findings factors_at(Unit *unit, Value product, unsigned side) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(product);
    Foresight search = {unit, .takes_any_way = true};
    Findings values = {0};

    if (opcode == LLVMMul || (opcode == LLVMShl && side == 1))
        foresee(&search, LLVMGetOperand(product, side), &values);
    if (opcode == LLVMMul &&
        (search.is_unsure || (values.count && search.has_cycle && search.goes_down)))
        findings_add(&values, number_like(product, -1));
    return values;
}

/*
 * LLVM 7 takes the factor in a widened `x * -3` for a huge positive one. So it concludes that a
 * store there misses its neighbours, and keeps their old values. It narrows a product of 64 bits
 * whose operands are small.
 */
static bool may_have_negative_factor(Unit *unit, Value product) {
    if (!is_word_for_old_reader(unit, product))
        return false;
    for (unsigned side = 0; side < 2; side++) {
        Findings factors = factors_at(unit, product, side);
        Value other = LLVMGetOperand(product, !side);

        if (factors.count == 0 || LLVMIsAConstant(other))
            continue;
        for (unsigned i = 0; i < factors.count; i++)
            if (LLVMConstIntGetSExtValue(factors.items[i]) < 0)
                return true;
        if (has_negation(unit, other))
            return true;
    }
    return false;
}

static bool has_constant_multiple(Unit *unit, Value sum) {
    Findings terms = terms_of(unit, sum);

    array_foreach (term, &terms)
        if (factors_at(unit, *term, 0).count || factors_at(unit, *term, 1).count)
            return true;
    return terms.is_partial;
}

static bool may_be_same(Value x, Value y) {
    return x == y || (LLVMIsALoadInst(x) && LLVMIsALoadInst(y) &&
                      LLVMGetOperand(x, 0) == LLVMGetOperand(y, 0));
}

static bool subtracts(Unit *unit, Value sum, Value x) {
    Findings terms = terms_of(unit, sum);

    array_foreach (term, &terms)
        if (LLVMGetInstructionOpcode(*term) == LLVMSub && may_be_same(LLVMGetOperand(*term, 1), x))
            return true;
    return terms.is_partial;
}

/* Such a factor comes of `c - 3 * x`, and of `i -= x` in a loop that is unrolled. */
static bool may_make_negative_factor(Unit *unit, Value difference) {
    Value x = LLVMGetOperand(difference, 1);

    if (LLVMIsAConstant(x) || is_moved(x) || !is_word_for_old_reader(unit, difference))
        return false;
    return has_constant_multiple(unit, x) || subtracts(unit, LLVMGetOperand(difference, 0), x);
}

static Value hide_subtrahend(Unit *unit, const Operation *op) {
    return emit_hiding_operand(unit, op->instruction, 1);
}

static bool may_wrap_as_signed(Unit *unit, Value counter) {
    int64_t largest = LLVMConstIntGetSExtValue(largest_integer(unit, LLVMTypeOf(counter), true));
    Foresight search = {unit, .takes_any_way = true};
    Findings values = {0};

    foresee(&search, counter, &values);
    for (unsigned i = 0; values.is_chosen && i < values.count; i++) {
        int64_t value = LLVMConstIntGetSExtValue(values.items[i]);

        if ((value < 0 ? ~value : value) > largest - MAX_ROUNDS)
            return true;
    }
    return search.is_unsure;
}

/* LLVM 7 drops the exits of a loop that it unrolls, once the counter has gone from 127 to 128. */
static Value hide_limit(Unit *unit, const Operation *op) {
    if (LLVMGetICmpPredicate(op->instruction) >= LLVMIntSGT)
        return NULL;
    for (unsigned side = 0; side < 2; side++) {
        Value limit = op->operands[side];

        if (LLVMIsAConstant(limit) || is_moved(limit) || !is_word(limit) ||
            !may_wrap_as_signed(unit, op->operands[!side]))
            continue;
        return emit_hiding_operand(unit, op->instruction, side);
    }
    return NULL;
}

#define SEARCH(code, expansion, test)                                                              \
    {NULL, expansion, RULE_CORE | RULE_LAST, .opcode = (code), .applies = (test)}

const Rule index_rules[] = {
    SEARCH(ANY_ARITHMETIC, hide_result, negates_flag),
    SEARCH(LLVMGetElementPtr, hide_index, NULL),
    SEARCH(LLVMMul, hide_result, may_have_negative_factor),
    SEARCH(LLVMShl, hide_result, may_have_negative_factor),
    SEARCH(LLVMSub, hide_subtrahend, may_make_negative_factor),
    SEARCH(LLVMICmp, hide_limit, is_given_to_old_reader),
    {0},
};
