/* cvt, between all integer and floating-point types. */

#include <math.h>

#include "tests/ptx/thread.h"

static __int128 clamp_to(Type type, __int128 value) {
    __int128 limit = (__int128)1 << (types[type].bits - type_is_signed(type));

    return MAX(MIN(value, limit - 1), type_is_signed(type) ? -limit : 0);
}

static __int128 integer_of(Type type, uint64_t bits) {
    return type_is_signed(type) ? (__int128)(int64_t)extend(bits, type) : extend(bits, type);
}

static double to_integral(double value, Rounding rounding) {
    return rounding == ROUND_ZERO   ? trunc(value)
           : rounding == ROUND_DOWN ? floor(value)
           : rounding == ROUND_UP   ? ceil(value)
                                    : nearbyint(value);
}

/* Here .ftz concerns f32 alone. */
static double source_value(const Instruction *in, Type from, uint64_t bits) {
    double value = from == TYPE_F32 ? float_input(in, from, bits) : float_decode(from, bits);

    return in->flags & FLAG_INTEGRAL ? to_integral(value, in->rounding) : value;
}

static void run_integer_to_integer(Thread *thread, const Instruction *in) {
    Type from = in->more_types[0];

    SLOT(0) = extend(in->flags & FLAG_SAT ? (uint64_t)clamp_to(in->type, integer_of(from, SLOT(1)))
                                          : extend(SLOT(1), from),
                     in->type);
}

static void run_integer_to_float(Thread *thread, const Instruction *in) {
    __int128 value =
        integer_of(in->more_types[0], low_bits(SLOT(1), types[in->more_types[0]].bits));

    if (in->flags & FLAG_SAT)
        value = value > 0;
    SLOT(0) = float_round(in->type, value < 0, value < 0 ? -value : value, 0, in->rounding);
}

static void run_float_to_integer(Thread *thread, const Instruction *in) {
    Type from = in->more_types[0];
    double value = source_value(in, from, SLOT(1));

    if (!isnan(value))
        SLOT(0) = clamp_to(in->type, (__int128)fmax(fmin(value, 0x1p65), -0x1p65));
    else if (from == TYPE_F64 || types[in->type].bits == 64)
        SLOT(0) = extend(sign_bit(in->type), in->type);
    else
        SLOT(0) = 0;
}

static uint64_t convert_element(const Instruction *in, uint64_t bits) {
    Type to = type_element(in->type), from = type_element(in->more_types[0]);
    uint64_t result = float_output(in, to, source_value(in, from, bits));

    return to == TYPE_F32 && in->flags & FLAG_FTZ ? float_flush(to, result) : result;
}

static void run_float_to_float(Thread *thread, const Instruction *in) {
    SLOT(0) = convert_element(in, SLOT(1));
}

/* From a pair, or from two sources, of which the first becomes the upper half. */
static void run_to_pair(Thread *thread, const Instruction *in) {
    uint64_t low = in->op[2].count ? SLOT(2) : SLOT(1);
    uint64_t high = in->op[2].count ? SLOT(1) : SLOT(1) >> types[in->more_types[0]].bits / 2;

    SLOT(0) = convert_element(in, low) | convert_element(in, high) << types[in->type].bits / 2;
}

static bool choose_conversion(Instruction *in) {
    Type from = in->more_types[0];
    bool to_pair = types[in->type].half;

    if (in->op[1].count != 1 || to_pair != (types[from].half || in->op[2].count))
        return false;
    /* The source is a special register. */
    if (in->run)
        return true;
    if (type_is_float(from))
        in->run = to_pair                   ? run_to_pair
                  : type_is_float(in->type) ? run_float_to_float
                                            : run_float_to_integer;
    else
        in->run = type_is_float(in->type) ? run_integer_to_float : run_integer_to_integer;
    return !in->op[1].offset &&
           (type_is_float(from) ? type_is_float(in->type) || in->flags & FLAG_INTEGRAL : !to_pair);
}

const Opcode convert_opcodes[] = {
    {"cvt", "dN?s", 2,
     INTEGERS HALVES ROUNDINGS
     "s8 u8 f32 f64 tf32 e4m3x2 e5m2x2 rna rni rzi rmi rpi ftz sat satfinite relu",
     NULL, choose_conversion},
    {0},
};
