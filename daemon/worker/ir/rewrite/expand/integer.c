/* Integer intrinsics that are newer than LLVM 7, or that libNVVM crashes on, at any width. */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

enum { UNSIGNED, SIGNED };
/* Added to one of those, for fixed-point numbers. */
enum { SATURATING = 2 };

/* The end of the signed range that has the sign of x. */
static Value limit_towards(Unit *unit, Value x) {
    Value sign = LLVMBuildAShr(unit->builder, x, number_like(x, width_of(x) - 1), "");

    return emit_xor(unit, sign, largest_integer(unit, LLVMTypeOf(x), SIGNED));
}

static Value extreme(Unit *unit, const Operation *op) {
    return emit_extreme(unit, op->x, op->rule->variant, op->y);
}

static Value magnitude(Unit *unit, const Operation *op) {
    return emit_magnitude(unit, op->x);
}

static Value three_way_compare(Unit *unit, const Operation *op) {
    Value above = emit_icmp(unit, op->x, op->rule->variant, op->y);
    Value below = emit_icmp(unit, op->y, op->rule->variant, op->x);

    return emit_select(unit, below, number(op->type, -1),
                       emit_cast(unit, LLVMZExt, above, op->type));
}

typedef struct Checked {
    Value result, overflow;
} Checked;

static Checked checked_sum(Unit *unit, Value x, LLVMOpcode opcode, Value y, bool is_signed) {
    Value result = LLVMBuildBinOp(unit->builder, opcode, x, y, "");
    bool adds = opcode == LLVMAdd;

    if (!is_signed)
        return (Checked){result, emit_icmp(unit, result, adds ? LLVMIntULT : LLVMIntUGT, x)};

    /* The sign changed, although y pushed away from zero. */
    Value changed = emit_xor(unit, result, x), pushed = emit_xor(unit, adds ? result : x, y);

    return (Checked){result, emit_is_negative(unit, emit_and(unit, changed, pushed))};
}

/* By halves: libNVVM's optimiser would turn a product of twice the width back into the intrinsic.
 */
static Checked checked_unsigned_product(Unit *unit, Value x, Value y) {
    unsigned bits = width_of(x), half = howmany(bits, 2);

    x = emit_resize(unit, x, 2 * half, UNSIGNED);
    y = emit_resize(unit, y, 2 * half, UNSIGNED);

    Value mask = emit_lshr_by(unit, number_like(x, -1), half);
    Value x_low = emit_and(unit, x, mask), x_high = emit_lshr_by(unit, x, half);
    Value y_low = emit_and(unit, y, mask), y_high = emit_lshr_by(unit, y, half);
    Value low = emit_mul(unit, x_low, y_low);
    Value middle = emit_mul(unit, x_high, y_low);

    /* This sum can wrap only if both high halves are set, which is an overflow anyway. */
    middle = emit_add(unit, middle, emit_mul(unit, x_low, y_high));
    middle = emit_add(unit, middle, emit_lshr_by(unit, low, half));

    Value excess = emit_lshr_by(unit, middle, bits - half);
    Value x_large = emit_is_nonzero(unit, x_high), y_large = emit_is_nonzero(unit, y_high);
    Value both_large = emit_and(unit, x_large, y_large);

    low = emit_and(unit, low, mask);

    Value result = emit_or(unit, low, emit_shl_by(unit, middle, half));

    result = emit_resize(unit, result, bits, UNSIGNED);
    return (Checked){result, emit_or(unit, both_large, emit_is_nonzero(unit, excess))};
}

static Checked checked_signed_product(Unit *unit, Value x, Value y) {
    Value negative = emit_is_negative(unit, emit_xor(unit, x, y));

    x = emit_magnitude(unit, x);
    y = emit_magnitude(unit, y);

    Checked size = checked_unsigned_product(unit, x, y);
    Value result = emit_negate_if(unit, negative, size.result);
    Value wrong_sign = emit_xor(unit, negative, emit_is_negative(unit, result));

    wrong_sign = emit_and(unit, wrong_sign, emit_is_nonzero(unit, result));
    return (Checked){result, emit_or(unit, size.overflow, wrong_sign)};
}

/* "sadd" is, and "uadd" is not. */
static bool is_signed_by_name(const Operation *op) {
    return op->rule->intrinsic[0] == 's';
}

static Checked checked(Unit *unit, const Operation *op) {
    if (op->rule->variant != LLVMMul)
        return checked_sum(unit, op->x, op->rule->variant, op->y, is_signed_by_name(op));
    return is_signed_by_name(op) ? checked_signed_product(unit, op->x, op->y)
                                 : checked_unsigned_product(unit, op->x, op->y);
}

static Value with_overflow(Unit *unit, const Operation *op) {
    if (is_machine_width(width_of(op->x)))
        return expand_to_itself(unit, op);

    Checked value = checked(unit, op);

    return emit_compose(unit, op->type, (Value[]){value.result, value.overflow});
}

static Value saturating_sum(Unit *unit, const Operation *op) {
    Checked sum = checked(unit, op);
    Value limit = is_signed_by_name(op) ? limit_towards(unit, op->x)
                                        : number(op->type, op->rule->variant == LLVMAdd ? -1 : 0);

    return emit_select(unit, sum.overflow, limit, sum.result);
}

static Value saturating_shift(Unit *unit, const Operation *op) {
    bool is_signed = op->rule->variant;
    Value shifted = emit_shl(unit, op->x, op->y);
    Value back = LLVMBuildBinOp(unit->builder, is_signed ? LLVMAShr : LLVMLShr, shifted, op->y, "");
    Value limit = is_signed ? limit_towards(unit, op->x) : number(op->type, -1);

    return emit_select(unit, emit_icmp(unit, back, LLVMIntEQ, op->x), shifted, limit);
}

/* Fixed-point numbers are computed in more than twice their width, where nothing overflows. */
static Value widened(Unit *unit, const Operation *op, Value x) {
    unsigned bits = 32;

    while (bits <= 2 * width_of(x))
        bits *= 2;
    return emit_resize(unit, x, bits, op->rule->variant & SIGNED);
}

static Value narrowed(Unit *unit, const Operation *op, Value wide) {
    bool is_signed = op->rule->variant & SIGNED;

    if (op->rule->variant & SATURATING) {
        Value most = widened(unit, op, largest_integer(unit, op->type, is_signed));

        wide = emit_extreme(unit, wide, LLVMIntSLT, most);
        if (is_signed)
            wide = emit_extreme(unit, wide, LLVMIntSGT, emit_not(unit, most));
    }
    return emit_resize(unit, wide, integer_bits(op->type), is_signed);
}

static Value fixed_product(Unit *unit, const Operation *op) {
    Value x = widened(unit, op, op->x), y = widened(unit, op, op->y);
    Value product = emit_mul(unit, x, y);

    return narrowed(unit, op,
                    LLVMBuildAShr(unit->builder, product, number_like(x, immediate(op->z)), ""));
}

/* Rounds down, as LLVM's back ends do. */
static Value fixed_quotient(Unit *unit, const Operation *op) {
    Value x = emit_shl_by(unit, widened(unit, op, op->x), immediate(op->z));
    Value y = widened(unit, op, op->y);
    Value quotient = LLVMBuildSDiv(unit->builder, x, y, "");
    Value inexact = emit_icmp(unit, emit_mul(unit, quotient, y), LLVMIntNE, x);
    Value too_high = emit_and(unit, inexact, emit_is_negative(unit, emit_xor(unit, x, y)));

    return narrowed(unit, op,
                    emit_sub(unit, quotient, emit_resize(unit, too_high, width_of(x), UNSIGNED)));
}

/* As an offset, so that the result still points into the same object. */
static Value mask_pointer(Unit *unit, const Operation *op) {
    Value address = emit_cast(unit, LLVMPtrToInt, op->x, LLVMTypeOf(op->y));

    return emit_offset(unit, op->x, emit_sub(unit, emit_and(unit, address, op->y), address));
}

static bool wants_remainder(const Operation *op) {
    return op->rule->opcode == LLVMURem || op->rule->opcode == LLVMSRem;
}

/* Long division, a bit a round. The quotient is shifted in as the dividend is shifted out. */
static Value division_body(Unit *unit, Value *parameters, const void *operation) {
    const Operation *op = operation;
    Value divisor = emit_from_words(unit, parameters[1], op->type);
    unsigned bits = width_of(divisor);
    Loop loop = {0};
    Value digits = loop_variable(unit, &loop, emit_from_words(unit, parameters[0], op->type));
    Value remainder = loop_variable(unit, &loop, number_like(divisor, 0));
    Value round = loop_variable(unit, &loop, number32(unit, 0));

    Value carry = emit_is_negative(unit, remainder), top = emit_lshr_by(unit, digits, bits - 1);
    Value trial = emit_or(unit, emit_shl_by(unit, remainder, 1), top);
    Value fits = emit_or(unit, carry, emit_icmp(unit, trial, LLVMIntUGE, divisor));
    Value digit = emit_resize(unit, fits, bits, UNSIGNED);
    Value next_digits = emit_or(unit, emit_shl_by(unit, digits, 1), digit);
    Value next_remainder = emit_select(unit, fits, emit_sub(unit, trial, divisor), trial);
    Value next_round = emit_add(unit, round, number32(unit, 1));

    loop_update(&loop, digits, next_digits);
    loop_update(&loop, remainder, next_remainder);
    loop_update(&loop, round, next_round);
    loop_until(unit, &loop, emit_icmp(unit, next_round, LLVMIntEQ, number32(unit, bits)));
    return emit_to_words(unit, wants_remainder(op) ? next_remainder : next_digits);
}

static bool lacks_division(Unit *unit, Value instruction) {
    (void)unit;
    return width_of(instruction) > 128;
}

static Value wide_division(Unit *unit, const Operation *op) {
    LLVMOpcode opcode = op->rule->opcode;
    bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem;
    unsigned bits = integer_bits(op->type);

    Value x = emit_to_words(unit, is_signed ? emit_magnitude(unit, op->x) : op->x);
    Value y = emit_to_words(unit, is_signed ? emit_magnitude(unit, op->y) : op->y);
    const char *name =
        arena_printf(unit->arena, "%s%u", wants_remainder(op) ? "urem" : "udiv", bits);
    Value result = emit_helper_call(unit, name, division_body, op, LLVMTypeOf(x), VALUES(x, y));

    result = emit_from_words(unit, result, op->type);
    if (!is_signed)
        return result;

    Value sign = wants_remainder(op) ? op->x : emit_xor(unit, op->x, op->y);

    return emit_negate_if(unit, emit_is_negative(unit, sign), result);
}

#define RULE(name, expansion, which) {name, expansion, RULE_LANES, (which)}
#define DIVISION(code)                                                                             \
    {NULL, wide_division, RULE_LANES | RULE_ALWAYS, .opcode = (code), .applies = lacks_division}

const Rule integer_rules[] = {
    RULE("smax", extreme, LLVMIntSGT),
    RULE("smin", extreme, LLVMIntSLT),
    RULE("umax", extreme, LLVMIntUGT),
    RULE("umin", extreme, LLVMIntULT),
    RULE("abs", magnitude, 0),
    RULE("scmp", three_way_compare, LLVMIntSGT),
    RULE("ucmp", three_way_compare, LLVMIntUGT),
    RULE("sadd.with.overflow", with_overflow, LLVMAdd),
    RULE("uadd.with.overflow", with_overflow, LLVMAdd),
    RULE("ssub.with.overflow", with_overflow, LLVMSub),
    RULE("usub.with.overflow", with_overflow, LLVMSub),
    RULE("smul.with.overflow", with_overflow, LLVMMul),
    RULE("umul.with.overflow", with_overflow, LLVMMul),
    RULE("sadd.sat", saturating_sum, LLVMAdd),
    RULE("uadd.sat", saturating_sum, LLVMAdd),
    RULE("ssub.sat", saturating_sum, LLVMSub),
    RULE("usub.sat", saturating_sum, LLVMSub),
    RULE("sshl.sat", saturating_shift, SIGNED),
    RULE("ushl.sat", saturating_shift, UNSIGNED),
    RULE("smul.fix", fixed_product, SIGNED),
    RULE("umul.fix", fixed_product, UNSIGNED),
    RULE("smul.fix.sat", fixed_product, SIGNED | SATURATING),
    RULE("umul.fix.sat", fixed_product, UNSIGNED | SATURATING),
    {"sdiv.fix", fixed_quotient, RULE_LANES | RULE_ALWAYS, SIGNED},
    {"udiv.fix", fixed_quotient, RULE_LANES | RULE_ALWAYS, UNSIGNED},
    {"sdiv.fix.sat", fixed_quotient, RULE_LANES | RULE_ALWAYS, SIGNED | SATURATING},
    {"udiv.fix.sat", fixed_quotient, RULE_LANES | RULE_ALWAYS, UNSIGNED | SATURATING},
    RULE("ptrmask", mask_pointer, 0),
    DIVISION(LLVMUDiv),
    DIVISION(LLVMSDiv),
    DIVISION(LLVMURem),
    DIVISION(LLVMSRem),
    {0},
};
