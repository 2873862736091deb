/*
 * Conversions that a back end has no instruction or routine for: those of integers wider than 64
 * bits, those of bfloat, and the saturating ones.
 *
 * Where a conversion takes two steps, the first rounds to odd: an inexact result gets its last bit
 * set. The second step then rounds as a single one would.
 */

#include <float.h>
#include <math.h>

#include "daemon/worker/ir/rewrite/expand/expand.h"

#define DOUBLE_FRACTION_BITS (DBL_MANT_DIG - 1)
#define DOUBLE_BIAS (DBL_MAX_EXP - 1)
#define BFLOAT_NAN 0x7FFF

static Type float_type(const Unit *unit) {
    return LLVMFloatTypeInContext(unit->context);
}

static Type double_type(const Unit *unit) {
    return LLVMDoubleTypeInContext(unit->context);
}

static Type source_type(Value conversion) {
    return LLVMTypeOf(LLVMGetOperand(conversion, 0));
}

static bool takes_flag(Unit *unit, Value conversion) {
    return lane_type(source_type(conversion)) == integer_type(unit, 1);
}

static bool gives_bfloat(Unit *unit, Value conversion) {
    return lane_type(LLVMTypeOf(conversion)) == LLVMBFloatTypeInContext(unit->context);
}

static Value set_last_bit_if(Unit *unit, Value condition, Value bits) {
    return emit_or(unit, bits, emit_cast(unit, LLVMZExt, condition, LLVMTypeOf(bits)));
}

static Value from_bfloat(Unit *unit, const Operation *op) {
    Value bits = emit_shl_by(unit, emit_resize(unit, emit_bits_of(unit, op->x), 32, false), 16);

    return emit_cast(unit, LLVMFPExt, emit_from_bits(unit, bits, float_type(unit)), op->type);
}

static Value narrow_to_odd_float(Unit *unit, Value x) {
    Value nearest = emit_cast(unit, LLVMFPTrunc, x, float_type(unit));
    Value size = emit_intrinsic(unit, "fabs", VALUES(x));
    Value back = emit_cast(unit, LLVMFPExt, nearest, LLVMTypeOf(x));
    Value new_size = emit_intrinsic(unit, "fabs", VALUES(back));
    Value grew = emit_resize(unit, emit_fcmp(unit, new_size, LLVMRealOGT, size), 32, false);
    Value cut = emit_sub(unit, emit_bits_of(unit, nearest), grew);

    cut = set_last_bit_if(unit, emit_fcmp(unit, new_size, LLVMRealONE, size), cut);
    return emit_from_bits(unit, cut, float_type(unit));
}

static Value to_bfloat(Unit *unit, const Operation *op) {
    Value x = LLVMTypeOf(op->x) == float_type(unit) ? op->x : narrow_to_odd_float(unit, op->x);
    Value bits;

    if (unit->arch.number >= ARCH_AMPERE) {
        bits =
            emit_ptx(unit, PTX_PURE, "cvt.rn.bf16.f32 $0, $1;", integer_type(unit, 16), VALUES(x));
        return emit_from_bits(unit, bits, op->type);
    }
    bits = emit_bits_of(unit, x);

    Value odd = emit_and(unit, emit_lshr_by(unit, bits, 16), number32(unit, 1));

    bits =
        emit_lshr_by(unit, emit_add(unit, bits, emit_add(unit, odd, number32(unit, 0x7FFF))), 16);
    bits = emit_select(unit, emit_is_nan(unit, x), number32(unit, BFLOAT_NAN), bits);
    return emit_from_bits(unit, bits, op->type);
}

/* Keeps the leading `digits` bits of an unsigned integer, rounded to odd, and converts those. */
static Value leading_digits_as_double(Unit *unit, Value x, unsigned digits) {
    unsigned bits = width_of(x);
    Value zeros = emit_intrinsic(unit, "ctlz", VALUES(x, number(integer_type(unit, 1), false)));
    Value dropped =
        emit_sub(unit, number32(unit, bits - digits), emit_resize(unit, zeros, 32, false));

    dropped = emit_extreme(unit, dropped, LLVMIntSGT, number32(unit, 0));

    Value shift = emit_resize(unit, dropped, bits, false), kept = emit_lshr(unit, x, shift);
    Value inexact = emit_icmp(unit, emit_shl(unit, kept, shift), LLVMIntNE, x);

    kept = set_last_bit_if(unit, inexact, emit_resize(unit, kept, 64, false));
    kept = emit_cast(unit, LLVMUIToFP, kept, double_type(unit));

    /* An exponent of all ones makes the scale infinite. */
    Value exponent = emit_extreme(unit, dropped, LLVMIntSLT, number32(unit, DBL_MAX_EXP));

    exponent = emit_resize(unit, emit_add(unit, exponent, number32(unit, DOUBLE_BIAS)), 64, false);

    Value scale = emit_shl_by(unit, exponent, DOUBLE_FRACTION_BITS);

    return LLVMBuildFMul(unit->builder, kept, emit_from_bits(unit, scale, double_type(unit)), "");
}

static Value from_integer(Unit *unit, const Operation *op) {
    unsigned bits = width_of(op->x);
    bool is_signed = op->rule->opcode == LLVMSIToFP;
    Value real;

    if (bits == 1) /* an optimiser would make one conversion of the two, which is then wrong */
        return emit_select(unit, op->x, LLVMConstReal(op->type, is_signed ? -1 : 1),
                           LLVMConstNull(op->type));
    if (bits <= DBL_MANT_DIG) {
        real = emit_cast(unit, op->rule->opcode, op->x,
                         bits <= FLT_MANT_DIG ? float_type(unit) : double_type(unit));
        return emit_cast(unit, LLVMFPTrunc, real, op->type);
    }
    real = leading_digits_as_double(unit, is_signed ? emit_magnitude(unit, op->x) : op->x,
                                    op->type == double_type(unit) ? 64 : DBL_MANT_DIG);
    if (is_signed) {
        Value negated = LLVMBuildFNeg(unit->builder, real, "");

        real = emit_select(unit, emit_is_negative(unit, op->x), negated, real);
    }
    return emit_cast(unit, LLVMFPTrunc, real, op->type);
}

static Value to_wide_integer(Unit *unit, const Operation *op) {
    unsigned width = integer_bits(op->type);
    Value bits = emit_bits_of(unit, emit_cast(unit, LLVMFPExt, op->x, double_type(unit)));
    Value exponent = emit_lshr_by(unit, emit_shl_by(unit, bits, 1), DOUBLE_FRACTION_BITS + 1);

    /* The digits at the top of 64 bits, and how far to the left of there they belong. */
    Value digits = emit_or(unit, emit_shl_by(unit, bits, 63 - DOUBLE_FRACTION_BITS),
                           number_like(bits, INT64_MIN));
    Value left = emit_sub(unit, exponent, number_like(bits, DOUBLE_BIAS + 63));
    Value small = emit_lshr(unit, digits, emit_negate(unit, left));

    small = emit_select(unit, emit_icmp(unit, left, LLVMIntSGT, number_like(bits, -64)), small,
                        number_like(bits, 0));
    small = emit_resize(unit, small, width, false);
    digits = emit_resize(unit, digits, width, false);

    Value large = emit_shl(unit, digits, emit_resize(unit, left, width, false));
    Value size = emit_select(unit, emit_is_negative(unit, left), small, large);

    return emit_negate_if(unit, emit_is_negative(unit, bits), size);
}

static Value saturate(Unit *unit, const Operation *op) {
    bool is_signed = op->rule->variant == LLVMFPToSI;
    Type real = LLVMTypeOf(op->x);
    double limit = ldexp(1, integer_bits(op->type) - is_signed);
    Value most = largest_integer(unit, op->type, is_signed);
    Value result = emit_cast(unit, op->rule->variant, op->x, op->type);
    Value above = emit_fcmp(unit, op->x, LLVMRealOGE, LLVMConstReal(real, limit));
    Value below = emit_fcmp(unit, op->x, LLVMRealOLE, LLVMConstReal(real, is_signed ? -limit : 0));

    result = emit_select(unit, above, most, result);
    result = emit_select(unit, below, emit_not(unit, most), result);
    return emit_select(unit, emit_is_nan(unit, op->x), number(op->type, 0), result);
}

static Value to_half_bits(Unit *unit, const Operation *op) {
    return emit_bits_of(unit,
                        emit_cast(unit, LLVMFPTrunc, op->x, LLVMHalfTypeInContext(unit->context)));
}

static Value from_half_bits(Unit *unit, const Operation *op) {
    Value half = emit_from_bits(unit, op->x, LLVMHalfTypeInContext(unit->context));

    return emit_cast(unit, LLVMFPExt, half, op->type);
}

/* libNVVM has routines for 128 bits, but its optimiser turns some into ones that it lacks. */
static bool has_wide_integer(Unit *unit, Value conversion) {
    (void)unit;
    return width_of(conversion) > 64 || integer_bits(source_type(conversion)) > 64;
}

static bool lacks_rounding_to_bfloat(Unit *unit, Value conversion) {
    return type_is(LLVMTypeOf(conversion), LLVMBFloatTypeKind) && is_outside_core(unit, conversion);
}

#define CONVERSION(code, expansion, condition)                                                     \
    {NULL, expansion, RULE_LANES | RULE_ALWAYS, .opcode = (code), .applies = (condition)}

const Rule conversion_rules[] = {
    {"fptosi.sat", saturate, RULE_LANES | RULE_PROMOTE | RULE_ALWAYS, LLVMFPToSI},
    {"fptoui.sat", saturate, RULE_LANES | RULE_PROMOTE | RULE_ALWAYS, LLVMFPToUI},
    {"convert.to.fp16", to_half_bits},
    {"convert.from.fp16", from_half_bits},
    CONVERSION(LLVMFPToSI, to_wide_integer, has_wide_integer),
    CONVERSION(LLVMFPToUI, to_wide_integer, has_wide_integer),
    CONVERSION(LLVMSIToFP, from_integer, has_wide_integer),
    CONVERSION(LLVMUIToFP, from_integer, has_wide_integer),
    CONVERSION(LLVMSIToFP, from_integer, takes_flag),
    CONVERSION(LLVMSIToFP, from_integer, gives_bfloat),
    CONVERSION(LLVMUIToFP, from_integer, gives_bfloat),
    {NULL, to_bfloat, RULE_CORE, .opcode = LLVMFPTrunc, .applies = lacks_rounding_to_bfloat},
    {NULL, from_bfloat, RULE_CORE, .opcode = LLVMFPExt, .applies = lacks_bfloat},
    {0},
};
