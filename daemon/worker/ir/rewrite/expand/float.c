/* Floating-point operations that are exact, and so need no library. */

#include <math.h>

#include "daemon/worker/ir/rewrite/expand/expand.h"

/*
 * These three only move a sign, so they must not go through float, which would quiet a NaN.
 * The lanes of a magnitude come back one by one, so that exactness.c sees them.
 */
static Value change_sign(Unit *unit, const Operation *op) {
    if (!is_short_float(op->type) || (op->derived && !op->y))
        return expand_to_itself(unit, op);

    Value bits = emit_bits_of(unit, op->x), sign = number_like(bits, INT16_MIN);
    Value flip = op->rule->opcode == LLVMFNeg ? sign
                 : op->y                      ? emit_xor(unit, bits, emit_bits_of(unit, op->y))
                                              : bits;

    return emit_from_bits(unit, emit_xor(unit, bits, emit_and(unit, flip, sign)), op->type);
}

/* minnum or maxnum, but with -0 below +0: of two equal numbers, the one with the right sign. */
static Value extreme_number(Unit *unit, const Operation *op) {
    Value x = emit_bits_of(unit, op->x), y = emit_bits_of(unit, op->y);
    Value merged = LLVMBuildBinOp(unit->builder, op->rule->variant, x, y, "");
    Value if_equal = emit_from_bits(unit, merged, op->type);
    Value otherwise = emit_intrinsic(unit, op->rule->other, VALUES(op->x, op->y));

    return emit_select(unit, emit_fcmp(unit, op->x, LLVMRealOEQ, op->y), if_equal, otherwise);
}

static Value extreme_or_nan(Unit *unit, const Operation *op) {
    if (type_is(op->type, LLVMFloatTypeKind) && unit->arch.number >= ARCH_AMPERE)
        return emit_ptx(unit, PTX_PURE,
                        op->rule->variant == LLVMOr ? "min.NaN.f32 $0, $1, $2;"
                                                    : "max.NaN.f32 $0, $1, $2;",
                        op->type, VALUES(op->x, op->y));

    Value extreme = extreme_number(unit, op);

    return emit_select(unit, emit_fcmp(unit, op->x, LLVMRealUNO, op->y),
                       LLVMConstReal(op->type, NAN), extreme);
}

static Value quiet_nan(Unit *unit, const Operation *op) {
    return emit_select(unit, emit_is_nan(unit, op->x), LLVMConstReal(op->type, NAN), op->x);
}

static unsigned fraction_bits(Type type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMBFloatTypeKind:
        return 7;
    case LLVMHalfTypeKind:
        return 10;
    case LLVMFloatTypeKind:
        return 23;
    default:
        return 52;
    }
}

/* Each class is a range of the bits that follow the sign. */
static Value is_in_class(Unit *unit, const Operation *op) {
    Value bits = emit_bits_of(unit, op->x), result = number(op->type, false);
    uint64_t normal = UINT64_C(1) << fraction_bits(LLVMTypeOf(op->x));
    uint64_t end = immediate(largest_integer(unit, LLVMTypeOf(bits), true)) + 1;
    uint64_t infinity = end - normal, quiet = infinity + normal / 2, wanted = immediate(op->y);
    const struct {
        uint64_t from, to;
        unsigned if_negative, if_positive; /* bits of the intrinsic's mask */
    } classes[] = {
        {0, 1, 5, 6},
        {1, normal, 4, 7},
        {normal, infinity, 3, 8},
        {infinity, infinity + 1, 2, 9},
        {infinity + 1, quiet, 0, 0},
        {quiet, end, 1, 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        bool negative = wanted >> classes[i].if_negative & 1;
        bool positive = wanted >> classes[i].if_positive & 1;

        if (!negative && !positive)
            continue;

        Value tested =
            negative && positive ? emit_and(unit, bits, number_like(bits, end - 1)) : bits;
        Value offset =
            emit_sub(unit, tested, number_like(bits, classes[i].from + (positive ? 0 : end)));
        Value size = number_like(bits, classes[i].to - classes[i].from);

        result = emit_or(unit, result, emit_icmp(unit, offset, LLVMIntULT, size));
    }
    return result;
}

static Value split_fraction(Unit *unit, const Operation *op) {
    Value whole = emit_intrinsic(unit, "trunc", VALUES(op->x));
    Value rest = LLVMBuildFSub(unit->builder, op->x, whole, "");

    /* Infinity minus itself would be a NaN. */
    rest = emit_select(unit, emit_fcmp(unit, op->x, LLVMRealOEQ, whole),
                       LLVMConstNull(LLVMTypeOf(whole)), rest);
    rest = emit_intrinsic(unit, "copysign", VALUES(rest, op->x));
    return emit_compose(unit, op->type, (Value[]){rest, whole});
}

static Value as_other(Unit *unit, const Operation *op) {
    return emit_intrinsic(unit, op->rule->other, VALUES(op->x));
}

static Value round_to_integer(Unit *unit, const Operation *op) {
    return emit_cast(unit, LLVMFPToSI, as_other(unit, op), op->type);
}

/* Two halves in a register are one instruction. */
static bool is_not_half_pairs(Unit *unit, Value call) {
    Type type = LLVMTypeOf(call);

    return !type_is(type, LLVMVectorTypeKind) || LLVMGetVectorSize(type) % 2 ||
           lane_type(type) != LLVMHalfTypeInContext(unit->context);
}

/* A sum of doubles whose last bit is set if it is inexact, so that it can be rounded again. */
static Value sum_to_odd(Unit *unit, Value x, Value y) {
    LLVMBuilderRef builder = unit->builder;
    Value sum = LLVMBuildFAdd(builder, x, y, "");

    /* Knuth's two-sum gives the exact error. */
    Value y_part = LLVMBuildFSub(builder, sum, x, "");
    Value x_error = LLVMBuildFSub(builder, x, LLVMBuildFSub(builder, sum, y_part, ""), "");
    Value error = LLVMBuildFAdd(builder, x_error, LLVMBuildFSub(builder, y, y_part, ""), "");

    Value bits = emit_bits_of(unit, sum);
    Value grew = emit_lshr_by(unit, emit_xor(unit, bits, emit_bits_of(unit, error)), 63);
    Value odd = emit_or(unit, emit_sub(unit, bits, grew), number_like(bits, 1));
    Value inexact = emit_fcmp(unit, error, LLVMRealONE, LLVMConstNull(LLVMTypeOf(error)));

    return emit_select(unit, inexact, emit_from_bits(unit, odd, LLVMTypeOf(sum)), sum);
}

/* LLVM's back end would round twice. The product is exact as a double. */
static Value multiply_add_in_double(Unit *unit, const Operation *op) {
    Type wide = LLVMDoubleTypeInContext(unit->context);
    Value x = emit_cast(unit, LLVMFPExt, op->x, wide), y = emit_cast(unit, LLVMFPExt, op->y, wide);
    Value z = emit_cast(unit, LLVMFPExt, op->z, wide);
    Value sum = sum_to_odd(unit, LLVMBuildFMul(unit->builder, x, y, ""), z);

    return emit_cast(unit, LLVMFPTrunc, sum, op->type);
}

static bool lacks_bfloat_fma(Unit *unit, Value call) {
    return unit->arch.number < ARCH_AMPERE &&
           type_is(lane_type(LLVMTypeOf(call)), LLVMBFloatTypeKind);
}

static Value multiply_add(Unit *unit, const Operation *op) {
    if (!type_is(op->type, LLVMBFloatTypeKind))
        return expand_to_itself(unit, op);

    Value bits[MAX_RULE_OPERANDS];

    for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
        bits[i] = emit_bits_of(unit, op->operands[i]);
    return emit_from_bits(unit,
                          emit_ptx(unit, PTX_PURE, "fma.rn.bf16 $0, $1, $2, $3;",
                                   LLVMTypeOf(bits[0]), bits, ARRAY_SIZE(bits)),
                          op->type);
}

bool lacks_bfloat(Unit *unit, Value instruction) {
    return LLVMTypeOf(LLVMGetOperand(instruction, 0)) == LLVMBFloatTypeInContext(unit->context) &&
           is_outside_core(unit, instruction);
}

/* LLVM's back end has it for all of the core's types. */
static bool lacks_magnitude(Unit *unit, Value call) {
    return unit->backend == BACKEND_NVVM || involves_parts(unit, call);
}

#define AS_FLOAT (RULE_LANES | RULE_PROMOTE)
#define ON_BFLOAT(code)                                                                            \
    {NULL, expand_to_itself, RULE_PROMOTE | RULE_CORE, .opcode = (code), .applies = lacks_bfloat}

const Rule float_rules[] = {
    {"sqrt", expand_to_itself, AS_FLOAT},
    {"floor", expand_to_itself, AS_FLOAT},
    {"ceil", expand_to_itself, AS_FLOAT},
    {"trunc", expand_to_itself, AS_FLOAT},
    {"rint", expand_to_itself, AS_FLOAT},
    {"nearbyint", expand_to_itself, AS_FLOAT},
    {"minnum", expand_to_itself, AS_FLOAT},
    {"maxnum", expand_to_itself, AS_FLOAT},
    {"roundeven", as_other, AS_FLOAT, .other = "rint"},
    {"lrint", round_to_integer, AS_FLOAT | RULE_ALWAYS, .other = "rint"},
    {"llrint", round_to_integer, AS_FLOAT | RULE_ALWAYS, .other = "rint"},
    {"lround", round_to_integer, AS_FLOAT | RULE_ALWAYS, .other = "round"},
    {"llround", round_to_integer, AS_FLOAT | RULE_ALWAYS, .other = "round"},
    {"minimum", extreme_or_nan, AS_FLOAT, LLVMOr, .other = "minnum"},
    {"maximum", extreme_or_nan, AS_FLOAT, LLVMAnd, .other = "maxnum"},
    {"minimumnum", extreme_number, AS_FLOAT, LLVMOr, .other = "minnum"},
    {"maximumnum", extreme_number, AS_FLOAT, LLVMAnd, .other = "maxnum"},
    {"modf", split_fraction, AS_FLOAT | RULE_ALWAYS},
    {"canonicalize", quiet_nan, RULE_LANES | RULE_ALWAYS},
    {"is.fpclass", is_in_class, RULE_LANES},
    {"fabs", change_sign, RULE_LANES | RULE_CORE, .applies = lacks_magnitude},
    {"copysign", change_sign, RULE_LANES},
    {"fma", multiply_add_in_double, RULE_LANES | RULE_ALWAYS, .applies = lacks_bfloat_fma},
    {"fmuladd", multiply_add_in_double, RULE_LANES, .applies = lacks_bfloat_fma},
    {"fma", multiply_add, RULE_LANES, .applies = is_not_half_pairs},
    {"fmuladd", multiply_add, RULE_LANES, .applies = is_not_half_pairs},
    {NULL, change_sign, RULE_CORE, .opcode = LLVMFNeg, .applies = lacks_bfloat},
    ON_BFLOAT(LLVMFAdd),
    ON_BFLOAT(LLVMFSub),
    ON_BFLOAT(LLVMFMul),
    ON_BFLOAT(LLVMFDiv),
    ON_BFLOAT(LLVMFCmp),
    ON_BFLOAT(LLVMFPToSI),
    ON_BFLOAT(LLVMFPToUI),
    {0},
};
