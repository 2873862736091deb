/*
 * libNVVM misjudges addresses whose index goes down. Its optimiser makes these patterns from many
 * others, so a move hides whatever may become one.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/expand/foresight.h"

static bool is_negation(Value x) {
    return LLVMGetInstructionOpcode(x) == LLVMSub && LLVMIsNull(LLVMGetOperand(x, 0));
}

/*
 * It computes one address from another that has the same index, and steps in the wrong direction if
 * that is an i1 extended to 0 or -1. A plain negation is rare enough to suspect whatever it loads.
 */
static bool may_be_negated_flag(Unit *unit, Value x) {
    Foresight search = {unit, .memory_holds_flags = is_negation(x)};
    Constants values = {0};

    return unit->backend == BACKEND_NVVM && is_machine_width(width_of(x)) &&
           foresee(&search, x, &values) && values.is_chosen &&
           constants_contain(&values, number_like(x, 0)) &&
           constants_contain(&values, number_like(x, -1));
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

/*
 * LLVM 7 takes the factor in a widened `x * -3` for a huge positive one. So it concludes that a
 * store there misses its neighbours, and keeps their old values.
 */
static bool is_narrow_for_old_reader(Unit *unit, Value instruction) {
    return is_old_reader(unit) && width_of(instruction) > 1 && width_of(instruction) < 64 &&
           core_has(unit, instruction) && is_seen(instruction);
}

static Constants possible_factors(Unit *unit, Value x) {
    Constants values = {0};

    foresee(&(Foresight){unit, .takes_any_way = true}, x, &values);
    return values;
}

static bool may_have_negative_factor(Unit *unit, Value product) {
    if (!is_narrow_for_old_reader(unit, product))
        return false;
    for (unsigned side = 0; side < 2; side++) {
        Constants factors = possible_factors(unit, LLVMGetOperand(product, side));

        for (unsigned i = 0; i < factors.count; i++)
            if (LLVMConstIntGetSExtValue(factors.items[i]) < 0 &&
                !LLVMIsAConstant(LLVMGetOperand(product, !side)))
                return true;
    }
    return false;
}

static void add_terms(Foresight *search, Value x, Values *terms) {
    if (!width_of(x) || LLVMIsAConstant(x) || !foresight_enter(search))
        return;

    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    bool is_sum = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMOr || LLVMIsACastInst(x);
    Values sources = sources_of(search->unit, x);

    *array_push(search->unit->arena, terms) = x;
    for (int i = 0; is_sum && i < LLVMGetNumOperands(x); i++)
        add_terms(search, LLVMGetOperand(x, i), terms);
    array_foreach (source, &sources)
        add_terms(search, *source, terms);
    foresight_leave(search);
}

/* It, and all that is added or subtracted to make it. */
static Values terms_of(Unit *unit, Value x) {
    Values terms = {0};

    add_terms(&(Foresight){unit}, x, &terms);
    return terms;
}

static bool has_constant_multiple(Unit *unit, Value sum) {
    Values terms = terms_of(unit, sum);

    array_foreach (term, &terms) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(*term);

        for (unsigned side = opcode == LLVMShl; side < 2; side++)
            if ((opcode == LLVMMul || opcode == LLVMShl) &&
                possible_factors(unit, LLVMGetOperand(*term, side)).count)
                return true;
    }
    return false;
}

static bool may_be_same(Value x, Value y) {
    return x == y || (LLVMIsALoadInst(x) && LLVMIsALoadInst(y) &&
                      LLVMGetOperand(x, 0) == LLVMGetOperand(y, 0));
}

static bool subtracts(Unit *unit, Value sum, Value x) {
    Values terms = terms_of(unit, sum);

    array_foreach (term, &terms)
        if (LLVMGetInstructionOpcode(*term) == LLVMSub && may_be_same(LLVMGetOperand(*term, 1), x))
            return true;
    return false;
}

/* Such a factor comes of `c - 3 * x`, and of `i -= x` in a loop that is unrolled. */
static bool may_make_negative_factor(Unit *unit, Value difference) {
    Value x = LLVMGetOperand(difference, 1);

    if (is_assembly(LLVMIsATruncInst(x) ? LLVMGetOperand(x, 0) : x) ||
        !is_narrow_for_old_reader(unit, difference) ||
        foresee(&(Foresight){unit}, x, &(Constants){0}))
        return false;
    return has_constant_multiple(unit, x) || subtracts(unit, LLVMGetOperand(difference, 0), x);
}

static Value hide_subtrahend(Unit *unit, const Operation *op) {
    Operation hidden = *op;

    hidden.y = emit_hidden(unit, op->y);
    return emit_again(unit, &hidden);
}

const Rule index_rules[] = {
    {NULL, hide_result, RULE_CORE, .opcode = ANY_ARITHMETIC, .applies = negates_flag},
    {NULL, hide_indexes, RULE_CORE, .opcode = LLVMGetElementPtr},
    {NULL, hide_result, RULE_CORE, .opcode = LLVMMul, .applies = may_have_negative_factor},
    {NULL, hide_subtrahend, RULE_CORE, .opcode = LLVMSub, .applies = may_make_negative_factor},
    {0},
};
