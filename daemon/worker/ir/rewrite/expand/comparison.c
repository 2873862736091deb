/*
 * Optimisers forget zeros and NaNs in comparisons of reals, above all where a choice between the
 * same two looks like a minimum or a maximum. Where that can matter, a move hides one side.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/foresight.h"

static bool is_real(Value x, double value) {
    return LLVMIsAConstantFP(x) && x == LLVMConstReal(LLVMTypeOf(x), value);
}

static bool is_zero(Value x) {
    return is_real(x, 0.0) || is_real(x, -0.0);
}

/* A max with +0 is right, as is a min with -0, and too common to lose. */
static bool keeps_zeros_apart(Value test, Value user) {
    if (!LLVMIsASelectInst(user) || LLVMTypeOf(user) != LLVMTypeOf(LLVMGetOperand(test, 0)))
        return false;
    if (has_flag(user, LLVMFastMathNoSignedZeros))
        return true;

    bool zero_is_first = is_zero(LLVMGetOperand(test, 0));
    bool holds_above = LLVMGetFCmpPredicate(test) & (zero_is_first ? LLVMRealOLT : LLVMRealOGT);

    for (unsigned arm = 1; arm <= 2; arm++)
        if (is_real(LLVMGetOperand(user, arm), holds_above == (arm == 2) ? 0.0 : -0.0))
            return zero_is_first || is_zero(LLVMGetOperand(test, 1));
    return false;
}

static bool compares_order(Value test) {
    LLVMRealPredicate order = LLVMGetFCmpPredicate(test) & LLVMRealONE;

    return order == LLVMRealOLT || order == LLVMRealOGT;
}

static bool is_hidden_here(Value x) {
    return is_hidden(x) && has_one_use(x);
}

/* Only libNVVM's optimiser is still to come, which can make a zero of any variable. */
static bool may_compare_with_zero(const Unit *unit, Value x, Value y) {
    return is_zero(x) || is_zero(y) ||
           (unit->backend == BACKEND_NVVM && !LLVMIsAConstant(x) && !LLVMIsAConstant(y));
}

/*
 * Both back ends make a min of `x < 0 ? x : 0`, which gives -0 for -0, and likewise a max with -0.
 * The choice may be a branch by now, or lie in another function, so the comparison hides x.
 */
static bool mixes_up_zeros(Unit *unit, Value test) {
    Value x = LLVMGetOperand(test, 0), y = LLVMGetOperand(test, 1);

    if (!compares_order(test) || !may_compare_with_zero(unit, x, y) || !core_has(unit, test) ||
        is_hidden_here(x))
        return false;
    use_foreach (use, test)
        if (!keeps_zeros_apart(test, LLVMGetUser(use)))
            return true;
    return false;
}

/* Optimisers drop a second bound by the same limit, even if only that one replaces a NaN. */
static bool may_bound_again(Unit *unit, Value test) {
    Value x = LLVMGetOperand(test, 0);

    if (!compares_order(test) || has_flag(test, LLVMFastMathNoNaNs) || is_hidden_here(x))
        return false;

    Findings lefts = terms_of(unit, x), rights = terms_of(unit, LLVMGetOperand(test, 1));

    array_foreach (right, &rights)
        if (LLVMTypeOf(*right) == LLVMTypeOf(x) && findings_contain(&lefts, *right))
            return true;
    return lefts.is_partial || rights.is_partial;
}

/* LLVM 7 does not fold 0.0 / 0.0, but takes it to equal itself, as it does any constant. */
static bool may_compare_same_nan(Unit *unit, Value test) {
    Value x = LLVMGetOperand(test, 0), y = LLVMGetOperand(test, 1);

    return is_old_reader(unit) && !LLVMIsAConstant(x) && !LLVMIsAConstant(y) &&
           !has_flag(test, LLVMFastMathNoNaNs) && core_has(unit, test) && !is_hidden_here(x);
}

static Value hide_compared(Unit *unit, const Operation *op) {
    Operation hidden = *op;

    hidden.x = emit_hidden(unit, op->x);
    return emit_again(unit, &hidden);
}

const Rule comparison_rules[] = {
    {NULL, hide_compared, RULE_CORE, .opcode = LLVMFCmp, .applies = mixes_up_zeros},
    {NULL, hide_compared, RULE_LANES | RULE_ALWAYS, .opcode = LLVMFCmp, .applies = may_bound_again},
    {NULL, hide_compared, RULE_CORE, .opcode = LLVMFCmp, .applies = may_compare_same_nan},
    {0},
};
