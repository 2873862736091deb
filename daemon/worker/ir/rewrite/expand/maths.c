/*
 * Maths that no instruction computes goes to libdevice, for both back ends. So do two that they
 * get wrong: frem, which they compute as x - trunc(x / y) * y, and round, which libNVVM's old
 * reader takes for rint.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"

/* libdevice has a faster approximation on float, for calls with the `afn` flag. */
enum { HAS_FAST = 1 };

static Value emit_libdevice(Unit *unit, const Operation *op, Type result, Value *arguments,
                            unsigned count) {
    bool single = type_is(LLVMTypeOf(op->x), LLVMFloatTypeKind);
    bool fast = single && op->rule->variant == HAS_FAST &&
                LLVMGetFastMathFlags(op->instruction) & LLVMFastMathApproxFunc;
    const char *name = arena_printf(unit->arena, "__nv_%s%s%s", fast ? "fast_" : "",
                                    op->rule->other ?: op->rule->intrinsic, single ? "f" : "");

    return emit_call(unit, name, result, arguments, count);
}

static Value call_libdevice(Unit *unit, const Operation *op) {
    return emit_libdevice(unit, op, op->type, (Value[]){op->x, op->y}, op->y ? 2 : 1);
}

/* libdevice takes an int. Past its range, every result has long been zero or infinite. */
static Value call_with_exponent(Unit *unit, const Operation *op) {
    Value exponent = op->y;

    if (width_of(exponent) > 32) {
        Value odd = emit_and(unit, exponent, number_like(exponent, 1)); /* decides powi's sign */

        exponent = emit_extreme(unit, exponent, LLVMIntSLT, number_like(exponent, INT32_MAX - 1));
        exponent = emit_extreme(unit, exponent, LLVMIntSGT, number_like(exponent, INT32_MIN + 2));
        exponent = emit_or(unit, exponent, odd);
    }
    return emit_libdevice(unit, op, op->type, VALUES(op->x, emit_resize(unit, exponent, 32, true)));
}

static Value emit_out_parameter(Unit *unit, Type type) {
    return emit_to_space(unit, emit_variable(unit, type), SPACE_GENERIC);
}

static Value split_exponent(Unit *unit, const Operation *op) {
    Value place = emit_out_parameter(unit, integer_type(unit, 32));
    Value fraction = emit_libdevice(unit, op, LLVMTypeOf(op->x), VALUES(op->x, place));
    Value exponent = LLVMBuildLoad2(unit->builder, integer_type(unit, 32), place, "");

    exponent = emit_resize(unit, exponent, integer_bits(member_type(op->type, 1)), true);
    return emit_compose(unit, op->type, (Value[]){fraction, exponent});
}

static Value sine_and_cosine(Unit *unit, const Operation *op) {
    Type real = LLVMTypeOf(op->x);
    Value sine = emit_out_parameter(unit, real), cosine = emit_out_parameter(unit, real);

    emit_libdevice(unit, op, LLVMVoidTypeInContext(unit->context), VALUES(op->x, sine, cosine));
    sine = LLVMBuildLoad2(unit->builder, real, sine, "");
    cosine = LLVMBuildLoad2(unit->builder, real, cosine, "");
    return emit_compose(unit, op->type, (Value[]){sine, cosine});
}

#define MATHS (RULE_LANES | RULE_PROMOTE | RULE_ALWAYS)

const Rule maths_rules[] = {
    {"sin", call_libdevice, MATHS, HAS_FAST},
    {"cos", call_libdevice, MATHS, HAS_FAST},
    {"exp", call_libdevice, MATHS, HAS_FAST},
    {"exp10", call_libdevice, MATHS, HAS_FAST},
    {"log", call_libdevice, MATHS, HAS_FAST},
    {"log2", call_libdevice, MATHS, HAS_FAST},
    {"log10", call_libdevice, MATHS, HAS_FAST},
    {"exp2", call_libdevice, MATHS},
    {"tan", call_libdevice, MATHS},
    {"asin", call_libdevice, MATHS},
    {"acos", call_libdevice, MATHS},
    {"atan", call_libdevice, MATHS},
    {"atan2", call_libdevice, MATHS},
    {"sinh", call_libdevice, MATHS},
    {"cosh", call_libdevice, MATHS},
    {"tanh", call_libdevice, MATHS},
    {"pow", call_libdevice, MATHS},
    {"round", call_libdevice, MATHS},
    {"powi", call_with_exponent, MATHS},
    {"ldexp", call_with_exponent, MATHS},
    {"frexp", split_exponent, MATHS},
    {"sincos", sine_and_cosine, MATHS},
    {"sincospi", sine_and_cosine, MATHS},
    {NULL, call_libdevice, MATHS, .other = "fmod", .opcode = LLVMFRem},
    {0},
};
