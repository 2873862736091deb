/*
 * Operations that round in a stated direction. Rounding twice in one direction gives what rounding
 * once would, so what PTX lacks on a narrow type goes through a wider one.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"

static const char *const suffixes[] = {
    [ROUND_NEAREST] = "rn", [ROUND_TO_ZERO] = "rz", [ROUND_DOWN] = "rm", [ROUND_UP] = "rp"};

static bool is_directed(Unit *unit, Value call) {
    return rounding_of(unit, call) != ROUND_NEAREST && rounding_of(unit, call) != ROUND_AWAY;
}

static Type float_type(const Unit *unit) {
    return LLVMFloatTypeInContext(unit->context);
}

/* As in "add.rp.f32": the types are the result's and, of a conversion, the operand's. */
static Value emit_rounded(Unit *unit, const Operation *op, const char *name, Type type,
                          const char *source, Value *arguments, unsigned count) {
    bool flushes = type == float_type(unit) && flushes_denormals(unit, op->instruction);
    const char *text =
        arena_printf(unit->arena, "%s.%s%s.%s%s $0%.*s;", name,
                     suffixes[rounding_of(unit, op->instruction)], flushes ? ".ftz" : "",
                     ptx_real_name(type), source, (int)(count * strlen(", $1")), ", $1, $2, $3");
    Type held = is_short_float(type) ? integer_type(unit, 16) : type;

    return emit_cast(unit, LLVMBitCast, emit_ptx(unit, PTX_PURE, text, held, arguments, count),
                     type);
}

/* Cutting off the lower half rounds towards zero, and one more is the next number outwards. */
static Value cut_to_bfloat(Unit *unit, const Operation *op, Value x) {
    Rounding mode = rounding_of(unit, op->instruction);
    Value bits = emit_bits_of(unit, x), negative = emit_is_negative(unit, bits);
    Value outwards = mode == ROUND_TO_ZERO ? number_like(negative, false)
                     : mode == ROUND_DOWN  ? negative
                                           : emit_not(unit, negative);
    Value carry = emit_select(unit, outwards, number32(unit, UINT16_MAX), number32(unit, 0));

    bits = emit_select(unit, emit_is_nan(unit, x), number32(unit, INT32_MAX),
                       emit_add(unit, bits, carry));
    return emit_from_bits(unit, emit_lshr_by(unit, bits, 16), op->type);
}

static Value narrow_to(Unit *unit, const Operation *op, Value x, Type type) {
    if (LLVMTypeOf(x) == type)
        return x;
    if (type_is(type, LLVMBFloatTypeKind) && unit->arch.number < ARCH_HOPPER)
        return cut_to_bfloat(unit, op, narrow_to(unit, op, x, float_type(unit)));
    return emit_rounded(unit, op, "cvt", type,
                        arena_printf(unit->arena, ".%s", ptx_real_name(LLVMTypeOf(x))), VALUES(x));
}

static Value narrow(Unit *unit, const Operation *op) {
    if (rounding_of(unit, op->instruction) == ROUND_NEAREST)
        return emit_cast(unit, LLVMFPTrunc, op->x, op->type);
    return narrow_to(unit, op, op->x, op->type);
}

static bool has_ptx_rounding(Unit *unit, Value call) {
    return rounding_of(unit, call) != ROUND_AWAY;
}

static Value compute(Unit *unit, const Operation *op) {
    Type wide = is_short_float(op->type) ? float_type(unit) : op->type;
    Value operands[MAX_RULE_OPERANDS];

    for (int i = 0; i < op->rule->variant; i++)
        operands[i] = emit_cast(unit, LLVMFPExt, op->operands[i], wide);
    return narrow_to(unit, op,
                     emit_rounded(unit, op, op->rule->other, wide, "", operands, op->rule->variant),
                     op->type);
}

static bool converts_word(Unit *unit, Value call) {
    return is_directed(unit, call) && width_of(LLVMGetOperand(call, 0)) <= 64;
}

static Value from_integer(Unit *unit, const Operation *op) {
    bool is_signed = op->rule->variant;
    Value x = emit_resize(unit, op->x, 64, is_signed);
    Type wide = is_short_float(op->type) ? float_type(unit) : op->type;

    return narrow_to(unit, op,
                     emit_rounded(unit, op, "cvt", wide, is_signed ? ".s64" : ".u64", VALUES(x)),
                     op->type);
}

static bool is_not_to_nearest(Unit *unit, Value call) {
    return rounding_of(unit, call) != ROUND_NEAREST;
}

static Value to_whole_number(Unit *unit, const Operation *op) {
    static const char *const names[] = {[ROUND_TO_ZERO] = "trunc",
                                        [ROUND_DOWN] = "floor",
                                        [ROUND_UP] = "ceil",
                                        [ROUND_AWAY] = "round"};
    Value whole = emit_intrinsic(unit, names[rounding_of(unit, op->instruction)], VALUES(op->x));

    return integer_bits(op->type) ? emit_cast(unit, LLVMFPToSI, whole, op->type) : whole;
}

#define DIRECTED(name, expansion, condition, ...)                                                  \
    {"experimental.constrained." name, expansion, RULE_LANES | RULE_ALWAYS, __VA_ARGS__,           \
     .applies = (condition)}

const Rule directed_rules[] = {
    DIRECTED("fadd", compute, is_directed, 2, "add"),
    DIRECTED("fsub", compute, is_directed, 2, "sub"),
    DIRECTED("fmul", compute, is_directed, 2, "mul"),
    DIRECTED("fdiv", compute, is_directed, 2, "div"),
    DIRECTED("fma", compute, is_directed, 3, "fma"),
    DIRECTED("fmuladd", compute, is_directed, 3, "fma"),
    DIRECTED("sqrt", compute, is_directed, 1, "sqrt"),
    DIRECTED("fptrunc", narrow, is_directed, 0),
    DIRECTED("sitofp", from_integer, converts_word, true),
    DIRECTED("uitofp", from_integer, converts_word, false),
    DIRECTED("rint", to_whole_number, is_not_to_nearest, 0),
    DIRECTED("nearbyint", to_whole_number, is_not_to_nearest, 0),
    DIRECTED("lrint", to_whole_number, is_not_to_nearest, 0),
    DIRECTED("llrint", to_whole_number, is_not_to_nearest, 0),
    {"fptrunc.round", narrow, RULE_LANES | RULE_ALWAYS, .applies = has_ptx_rounding},
    {0},
};
