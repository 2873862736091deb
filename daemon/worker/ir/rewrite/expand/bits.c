/*
 * Intrinsics that count, reverse and shift bits. libNVVM counts and reverses only machine words, so
 * other integers are padded to a power of two, and halved until they are words.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"

typedef enum Kind { ONES, LEADING_ZEROS, TRAILING_ZEROS, REVERSAL } Kind;

/* The operation's own intrinsic on another value, with a count of zeros defined for zero. */
static Value again(Unit *unit, const Operation *op, Value x) {
    return emit_intrinsic(unit, op->rule->intrinsic,
                          (Value[]){x, number(integer_type(unit, 1), false)}, op->y ? 2 : 1);
}

static Value on_halves(Unit *unit, const Operation *op) {
    unsigned bits = width_of(op->x), half = bits / 2;
    Value low = emit_resize(unit, op->x, half, false);
    Value high = emit_resize(unit, emit_lshr_by(unit, op->x, half), half, false);
    Kind kind = op->rule->variant;
    Value first = kind == LEADING_ZEROS ? high : low;
    Value of_first = again(unit, op, first);
    Value of_second = again(unit, op, kind == LEADING_ZEROS ? low : high);

    if (kind == REVERSAL) {
        high = emit_shl_by(unit, emit_resize(unit, of_first, bits, false), half);
        return emit_or(unit, high, emit_resize(unit, of_second, bits, false));
    }

    Value count = emit_add(unit, of_first, of_second);

    if (kind != ONES)
        count = emit_select(unit, emit_is_nonzero(unit, first), of_first, count);
    return emit_resize(unit, count, bits, false);
}

static Value on_padded(Unit *unit, const Operation *op) {
    unsigned bits = width_of(op->x), padded = 32;
    Kind kind = op->rule->variant;

    while (padded < bits)
        padded *= 2;

    Value x = emit_resize(unit, op->x, padded, false);

    if (kind == TRAILING_ZEROS) /* a one just above stops the count */
        x = emit_or(unit, x, emit_shl_by(unit, number_like(x, 1), bits));
    x = again(unit, op, x);
    if (kind == LEADING_ZEROS)
        x = emit_sub(unit, x, number_like(x, padded - bits));
    else if (kind == REVERSAL)
        x = emit_lshr_by(unit, x, padded - bits);
    return emit_resize(unit, x, bits, false);
}

static Value on_words(Unit *unit, const Operation *op) {
    unsigned bits = width_of(op->x);

    if (is_machine_width(bits))
        return expand_to_itself(unit, op);
    return bits > 64 && powerof2(bits) ? on_halves(unit, op) : on_padded(unit, op);
}

/* A rotation is written in the form that both readers turn into one `shf`. */
static Value funnel_shift(Unit *unit, const Operation *op) {
    LLVMOpcode forward = op->rule->variant, backward = forward == LLVMShl ? LLVMLShr : LLVMShl;
    Value kept = forward == LLVMShl ? op->x : op->y, filler = forward == LLVMShl ? op->y : op->x;
    unsigned bits = width_of(kept);

    if (bits == 1)
        return kept;

    Value last = number(op->type, bits - 1), rest;
    Value amount = powerof2(bits) ? emit_and(unit, op->z, last)
                                  : LLVMBuildURem(unit->builder, op->z, number(op->type, bits), "");

    if (kept == filler && powerof2(bits)) {
        rest = emit_and(unit, emit_negate(unit, op->z), last);
    } else { /* in two steps, since a shift by the whole width is poison */
        filler = LLVMBuildBinOp(unit->builder, backward, filler, number(op->type, 1), "");
        rest = emit_sub(unit, last, amount);
    }
    kept = LLVMBuildBinOp(unit->builder, forward, kept, amount, "");
    return emit_or(unit, kept, LLVMBuildBinOp(unit->builder, backward, filler, rest, ""));
}

static Value carryless_product(Unit *unit, const Operation *op) {
    Value product = number(op->type, 0);

    for (unsigned i = 0; i < width_of(op->x); i++) {
        Value bit = emit_resize(unit, emit_lshr_by(unit, op->y, i), 1, false);
        Value term = emit_select(unit, bit, emit_shl_by(unit, op->x, i), number(op->type, 0));

        product = emit_xor(unit, product, term);
    }
    return product;
}

/* LLVM's back end would call a routine for the remainder. */
static bool has_odd_width(Unit *unit, Value call) {
    (void)unit;
    return !powerof2(width_of(call));
}

/*
 * LLVM's back end leaves `n < 64 ? x << n : 0` to PTX's shift, which gives zero by itself, but sees
 * only 32 bits of n. A mask changes no defined result, and breaks the pattern.
 */
static bool may_lose_guard(Unit *unit, Value shift) {
    Value amount = LLVMGetOperand(shift, 1);

    if (unit->backend != BACKEND_LLVM || LLVMTypeOf(shift) != integer_type(unit, 64) ||
        LLVMIsAConstant(amount))
        return false;
    use_foreach (use, amount)
        if (LLVMIsAICmpInst(LLVMGetUser(use)))
            return true;
    return false;
}

static Value shift_by_low_bits(Unit *unit, const Operation *op) {
    Value amount = emit_and(unit, op->y, number_like(op->y, 63));

    return LLVMBuildBinOp(unit->builder, op->rule->opcode, op->x, amount, "");
}

const Rule bit_rules[] = {
    {NULL, shift_by_low_bits, RULE_CORE, .opcode = LLVMShl, .applies = may_lose_guard},
    {NULL, shift_by_low_bits, RULE_CORE, .opcode = LLVMLShr, .applies = may_lose_guard},
    {"ctpop", on_words, RULE_LANES, ONES},
    {"ctlz", on_words, RULE_LANES, LEADING_ZEROS},
    {"cttz", on_words, RULE_LANES, TRAILING_ZEROS},
    {"bswap", on_words, RULE_LANES, REVERSAL},
    {"bitreverse", on_words, RULE_LANES, REVERSAL},
    {"fshl", funnel_shift, RULE_LANES, LLVMShl},
    {"fshr", funnel_shift, RULE_LANES, LLVMLShr},
    {"fshl", funnel_shift, RULE_LANES | RULE_ALWAYS, LLVMShl, .applies = has_odd_width},
    {"fshr", funnel_shift, RULE_LANES | RULE_ALWAYS, LLVMLShr, .applies = has_odd_width},
    {"clmul", carryless_product, RULE_LANES},
    {0},
};
