/*
 * Floating-point arithmetic. Every format is computed in doubles, in such a way that rounding the
 * double to the format gives what rounding the exact result would.
 */

#include <fenv.h>
#include <math.h>

#include "tests/ptx/thread.h"

typedef double Operation(const Instruction *in, double a, double b, double c);

double float_input(const Instruction *in, Type type, uint64_t bits) {
    return float_decode(type, in->flags & FLAG_FTZ ? float_flush(type, bits) : bits);
}

uint64_t float_output(const Instruction *in, Type type, double value) {
    if (in->flags & FLAG_SAT)
        value = value > 0 ? fmin(value, 1) : 0;
    if (in->flags & FLAG_RELU && value <= 0)
        value = 0;
    if (in->flags & FLAG_SATFINITE && fabs(value) > float_largest(type))
        value = copysign(float_largest(type), value);
    return float_encode(type, value, in->rounding);
}

uint64_t float_add(Type type, uint64_t a, uint64_t b) {
    return float_encode(type, float_decode(type, a) + float_decode(type, b), ROUND_NEAREST);
}

double float_extreme(double a, double b, bool maximum) {
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    return (a == b ? signbit(a) != 0 : a < b) == maximum ? b : a;
}

static double in_mode(Rounding rounding, Operation *operation, const Instruction *in, double a,
                      double b, double c) {
    static const int modes[] = {FE_TONEAREST, FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    /* The compiler must not move the arithmetic past the changes of mode. */
    Operation *volatile opaque = operation;

    fesetround(modes[rounding]);

    double result = opaque(in, a, b, c);
    fesetround(FE_TONEAREST);
    return result;
}

/* Of the two doubles around an inexact result, the odd one can be rounded again without harm. */
static double to_odd(Operation *operation, const Instruction *in, double a, double b, double c) {
    double below = in_mode(ROUND_DOWN, operation, in, a, b, c);
    double above = in_mode(ROUND_UP, operation, in, a, b, c);

    if (below == above)
        return in->rounding == ROUND_DOWN ? below : above;
    return float_encode(TYPE_F64, below, ROUND_NEAREST) & 1 ? below : above;
}

static double fused(const Instruction *in, double a, double b, double c) {
    (void)in;
    return fma(a, b, c);
}

static inline double evaluate(Operation *operation, const Instruction *in, Type type, double a,
                              double b, double c) {
    if (in->rounding > ROUND_NEAREST)
        return type == TYPE_F64 ? in_mode(in->rounding, operation, in, a, b, c)
                                : to_odd(operation, in, a, b, c);
    /* A double has more than twice the digits of the others, which is enough for all but fma. */
    if (operation != fused || type == TYPE_F64)
        return operation(in, a, b, c);
    return type == TYPE_F32 ? fmaf(a, b, c) : to_odd(operation, in, a, b, c);
}

static inline uint64_t compute(Operation *operation, const Instruction *in, uint64_t a, uint64_t b,
                               uint64_t c) {
    Type type = type_element(in->type);
    uint64_t result = 0;

    element_foreach (at, in->type) {
        double value = evaluate(operation, in, type, float_input(in, type, a >> at),
                                float_input(in, type, b >> at), float_input(in, type, c >> at));
        uint64_t bits = float_output(in, type, value);

        result |= (in->flags & FLAG_FTZ ? float_flush(type, bits) : bits) << at;
    }
    return result;
}

/* Defines the handler run_NAME of an expression in a, b and c. */
#define ARITHMETIC(name, operands, expression)                                                     \
    static double name##_of(const Instruction *in, double a, double b, double c) {                 \
        (void)in, (void)b, (void)c;                                                                \
        return (expression);                                                                       \
    }                                                                                              \
    static void run_##name(Thread *thread, const Instruction *in) {                                \
        SLOT(0) = compute(name##_of, in, SLOT(1), (operands) > 1 ? SLOT(2) : 0,                    \
                          (operands) > 2 ? SLOT(3) : 0);                                           \
    }

static double to_single_precision(double value) {
    int exponent;
    float fraction = frexp(value, &exponent);

    return ldexp(fraction, exponent);
}

/* The approximate divisions multiply by the reciprocal, and .approx flushes a tiny one. */
static double quotient(const Instruction *in, double a, double b) {
    if (!(in->flags & (FLAG_APPROX | FLAG_FULL)))
        return a / b;
    return a * (in->flags & FLAG_APPROX && fabs(b) > 0x1p126 ? copysign(0, b)
                                                             : to_single_precision(1 / b));
}

/* The f64 forms with .approx.ftz give only the upper word. */
static double coarse(const Instruction *in, double value) {
    if (in->type != TYPE_F64 || !(in->flags & FLAG_FTZ))
        return value;
    return float_decode(TYPE_F64, float_encode(TYPE_F64, value, ROUND_NEAREST) >> 32 << 32);
}

static double extreme(const Instruction *in, double a, double b, double c, bool maximum) {
    double sign = !signbit(a) == !signbit(b) ? 1 : -1;

    if (!in->op[3].count)
        c = b;
    if (in->flags & FLAG_NAN && (isnan(a) || isnan(b) || isnan(c)))
        return NAN;
    if (in->flags & FLAG_ABS)
        a = fabs(a), b = fabs(b), c = fabs(c);

    double result = float_extreme(float_extreme(a, b, maximum), c, maximum);
    return in->flags & FLAG_XORSIGN ? copysign(result, sign) : result;
}

ARITHMETIC(add, 2, a + b)
ARITHMETIC(sub, 2, a - b)
ARITHMETIC(mul, 2, a *b)
ARITHMETIC(div, 2, quotient(in, a, b))
ARITHMETIC(rcp, 1, coarse(in, 1 / a))
ARITHMETIC(sqrt, 1, sqrt(a))
ARITHMETIC(rsqrt, 1, coarse(in, 1 / sqrt(a)))
ARITHMETIC(sin, 1, sin(a))
ARITHMETIC(cos, 1, cos(a))
ARITHMETIC(lg2, 1, log2(a))
ARITHMETIC(ex2, 1, exp2(a))
ARITHMETIC(tanh, 1, tanh(a))
ARITHMETIC(min, 3, extreme(in, a, b, c, false))
ARITHMETIC(max, 3, extreme(in, a, b, c, true))

static void run_fma(Thread *thread, const Instruction *in) {
    SLOT(0) = compute(fused, in, SLOT(1), SLOT(2), SLOT(3));
}

/* The mixed forms, such as add.f32.f16, take all but their last source in the second type. */
static uint64_t as_single(const Instruction *in, uint64_t bits) {
    return float_encode(TYPE_F32, float_decode(in->more_types[0], bits), ROUND_NEAREST);
}

static void run_mixed_add(Thread *thread, const Instruction *in) {
    SLOT(0) = compute(add_of, in, as_single(in, SLOT(1)), SLOT(2), 0);
}

static void run_mixed_sub(Thread *thread, const Instruction *in) {
    SLOT(0) = compute(sub_of, in, as_single(in, SLOT(1)), SLOT(2), 0);
}

static void run_mixed_fma(Thread *thread, const Instruction *in) {
    SLOT(0) = compute(fused, in, as_single(in, SLOT(1)), as_single(in, SLOT(2)), SLOT(3));
}

static bool is_mixed(Instruction *in) {
    return in->type == TYPE_F32 && in->more_types[0] != TYPE_F32;
}

/* The sign bit of every element. */
static uint64_t signs(Type type) {
    return sign_bit(type) | sign_bit(type_element(type));
}

static uint64_t flushed(const Instruction *in, uint64_t bits) {
    Type type = type_element(in->type);
    uint64_t result = 0;

    if (!(in->flags & FLAG_FTZ))
        return bits;
    element_foreach (at, in->type)
        result |= float_flush(type, low_bits(bits >> at, types[type].bits)) << at;
    return result;
}

static void run_neg(Thread *thread, const Instruction *in) {
    SLOT(0) = flushed(in, SLOT(1)) ^ signs(in->type);
}

static void run_abs(Thread *thread, const Instruction *in) {
    SLOT(0) = flushed(in, SLOT(1)) & ~signs(in->type);
}

static void run_copysign(Thread *thread, const Instruction *in) {
    SLOT(0) = (SLOT(1) & signs(in->type)) | (SLOT(2) & ~signs(in->type));
}

/* A product that may be fused leaves its factors in the two slots from its `pair` on. */
static void run_kept_mul(Thread *thread, const Instruction *in) {
    thread->r[in->op[0].pair] = SLOT(1);
    thread->r[in->op[0].pair + 1] = SLOT(2);
    run_mul(thread, in);
}

/* The source that is a product has the slots of its factors as its `pair`. */
static void run_fused_sum(Thread *thread, const Instruction *in) {
    int product = in->op[1].pair == SLOT_SINK ? 2 : 1;
    const uint64_t *factors = &thread->r[in->op[product].pair];
    uint64_t flip = in->opcode->run == run_sub ? signs(in->type) : 0;

    SLOT(0) = product == 1 ? compute(fused, in, factors[0], factors[1], SLOT(2) ^ flip)
                           : compute(fused, in, factors[0] ^ flip, factors[1], SLOT(1));
}

/* For each slot the one instruction that writes it. Several that do are `many`. */
static const Instruction **find_writers(PtxFunction *function, const Instruction *many) {
    const Instruction **writers =
        arena_new(&function->program->arena, const Instruction *, function->slots.count);

    array_foreach (in, &function->code) {
        if (in->call)
            array_foreach (result, &in->call->results)
                if (result->in_slot)
                    writers[result->at] = many;
        if (in->opcode->operands[0] != 'd' && in->opcode->operands[0] != 'D')
            continue;
        for (uint32_t i = 0; i < in->op[0].count; i++)
            writers[in->op[0].elements[i]] = writers[in->op[0].elements[i]] ? many : in;
    }
    return writers;
}

static bool may_fuse(const Instruction *product, const Instruction *sum) {
    return product && product->opcode && product->opcode->run == run_mul && !product->rounding &&
           product->guard == SLOT_TRUE && product->type == sum->type &&
           product->flags == (sum->flags & FLAG_FTZ);
}

void fuse_products(PtxFunction *function) {
    static const Instruction many;
    const Instruction **writers = find_writers(function, &many);

    array_foreach (sum, &function->code) {
        for (int i = 1; i <= 2 && !sum->rounding && (sum->run == run_add || sum->run == run_sub);
             i++) {
            Instruction *product = (Instruction *)writers[sum->op[i].slot];

            if (!may_fuse(product, sum))
                continue;
            if (product->run != run_kept_mul) {
                product->run = run_kept_mul;
                product->op[0].pair = function->slots.count;
                array_push(&function->program->arena, &function->slots);
                array_push(&function->program->arena, &function->slots);
            }
            sum->run = run_fused_sum;
            sum->op[i].pair = product->op[0].pair;
        }
    }
}

#define FLOATS HALVES "f32 f64 ftz "
#define MIXED ROUNDINGS "f32 f16 bf16 sat"

const Opcode float_opcodes[] = {
    {"add", "dss", 1, FLOATS ROUNDINGS "f32x2 sat", run_add},
    {"sub", "dss", 1, FLOATS ROUNDINGS "f32x2 sat", run_sub},
    {"mul", "dss", 1, FLOATS ROUNDINGS "f32x2 sat", run_mul},
    {"fma", "dsss", 1, FLOATS ROUNDINGS "f32x2 sat relu", run_fma},
    {"add", "dss", 2, MIXED, run_mixed_add, is_mixed},
    {"sub", "dss", 2, MIXED, run_mixed_sub, is_mixed},
    {"fma", "dsss", 2, MIXED, run_mixed_fma, is_mixed},
    {"mad", "dsss", 1, ROUNDINGS "f32 f64 ftz sat", run_fma},
    {"div", "dss", 1, ROUNDINGS "f32 f64 ftz approx full", run_div},
    {"rcp", "ds", 1, ROUNDINGS "f32 f64 ftz approx", run_rcp},
    {"sqrt", "ds", 1, ROUNDINGS "f32 f64 ftz approx", run_sqrt},
    {"rsqrt", "ds", 1, "f32 f64 ftz approx", run_rsqrt},
    {"sin", "ds", 1, "f32 ftz approx", run_sin},
    {"cos", "ds", 1, "f32 ftz approx", run_cos},
    {"lg2", "ds", 1, "f32 ftz approx", run_lg2},
    {"ex2", "ds", 1, HALVES "f32 ftz approx", run_ex2},
    {"tanh", "ds", 1, HALVES "f32 approx", run_tanh},
    {"min", "dss?s", 1, FLOATS "NaN xorsign abs", run_min},
    {"max", "dss?s", 1, FLOATS "NaN xorsign abs", run_max},
    {"neg", "ds", 1, FLOATS, run_neg},
    {"abs", "ds", 1, FLOATS, run_abs},
    {"copysign", "dss", 1, "f32 f64", run_copysign},
    {0},
};
