#include "tests/ptx/types.h"

#include <math.h>

const TypeInfo types[TYPE_COUNT] = {
    [TYPE_NONE] = {"", 64},
    [TYPE_PRED] = {"pred", 1},
    [TYPE_B8] = {"b8", 8},
    [TYPE_B16] = {"b16", 16},
    [TYPE_B32] = {"b32", 32},
    [TYPE_B64] = {"b64", 64},
    [TYPE_B128] = {"b128", 128},
    [TYPE_U8] = {"u8", 8},
    [TYPE_U16] = {"u16", 16},
    [TYPE_U32] = {"u32", 32},
    [TYPE_U64] = {"u64", 64},
    [TYPE_U16X2] = {"u16x2", 32, .half = TYPE_U16},
    [TYPE_S8] = {"s8", 8},
    [TYPE_S16] = {"s16", 16},
    [TYPE_S32] = {"s32", 32},
    [TYPE_S64] = {"s64", 64},
    [TYPE_S16X2] = {"s16x2", 32, .half = TYPE_S16},
    [TYPE_E4M3] = {"e4m3", 8, 4, 3},
    [TYPE_E5M2] = {"e5m2", 8, 5, 2},
    [TYPE_F16] = {"f16", 16, 5, 10},
    [TYPE_BF16] = {"bf16", 16, 8, 7},
    [TYPE_TF32] = {"tf32", 32, 8, 10},
    [TYPE_F32] = {"f32", 32, 8, 23},
    [TYPE_F64] = {"f64", 64, 11, 52},
    [TYPE_E4M3X2] = {"e4m3x2", 16, .half = TYPE_E4M3},
    [TYPE_E5M2X2] = {"e5m2x2", 16, .half = TYPE_E5M2},
    [TYPE_F16X2] = {"f16x2", 32, .half = TYPE_F16},
    [TYPE_BF16X2] = {"bf16x2", 32, .half = TYPE_BF16},
    [TYPE_F32X2] = {"f32x2", 64, .half = TYPE_F32},
};

typedef union Single {
    float value;
    uint32_t bits;
} Single;

typedef union Double {
    double value;
    uint64_t bits;
} Double;

Type type_named(const char *name) {
    for (Type type = TYPE_PRED; type < TYPE_COUNT; type++)
        if (streq(types[type].name, name))
            return type;
    return TYPE_NONE;
}

/* The unused bits below the fraction, which only tf32 has. */
static unsigned padding(const TypeInfo *format) {
    return format->bits - 1 - format->exponent_bits - format->fraction_bits;
}

static int bias(const TypeInfo *format) {
    return low_bits(-1, format->exponent_bits) / 2;
}

/* The encoding after the largest number's, without padding. In e4m3 it is NaN. */
static uint64_t infinity(Type type) {
    return type == TYPE_E4M3 ? 0x7f
                             : low_bits(-1, types[type].exponent_bits) << types[type].fraction_bits;
}

double float_decode(Type type, uint64_t bits) {
    if (type == TYPE_F32)
        return (Single){.bits = bits}.value;
    if (type == TYPE_F64)
        return (Double){.bits = bits}.value;

    const TypeInfo *format = &types[type];
    uint64_t magnitude = low_bits(bits, format->bits - 1) >> padding(format);
    int exponent = magnitude >> format->fraction_bits;
    uint64_t significand =
        low_bits(magnitude, format->fraction_bits) | (uint64_t)!!exponent << format->fraction_bits;
    double value = magnitude < infinity(type)
                       ? ldexp(significand, MAX(exponent, 1) - bias(format) - format->fraction_bits)
                   : magnitude == infinity(type) && type != TYPE_E4M3 ? INFINITY
                                                                      : NAN;

    return bits & sign_bit(type) ? -value : value;
}

uint64_t float_round(Type type, bool negative, uint64_t significand, int exponent,
                     Rounding rounding) {
    const TypeInfo *format = &types[type];
    uint64_t sign = negative ? sign_bit(type) : 0;

    if (!significand)
        return sign;

    int top = MAX(exponent + 63 - __builtin_clzll(significand), 1 - bias(format));
    int dropped = top - format->fraction_bits - exponent;
    /* Fixed point, with the last place of the result at bit 64. Far below it, one bit stands in. */
    unsigned __int128 scaled = dropped > 64 ? 1 : (unsigned __int128)significand << (64 - dropped);
    uint64_t kept = scaled >> 64, rest = scaled, half = 1ULL << 63;
    bool outward = rounding == (negative ? ROUND_DOWN : ROUND_UP);
    bool nearest = rounding <= ROUND_NEAREST || rounding == ROUND_AWAY;

    if (nearest)
        kept += rest > half || (rest == half && (rounding == ROUND_AWAY || kept & 1));
    else
        kept += outward && rest;

    uint64_t magnitude = ((uint64_t)(top + bias(format) - 1) << format->fraction_bits) + kept;
    return sign | MIN(magnitude, infinity(type) - !(nearest || outward)) << padding(format);
}

uint64_t float_encode(Type type, double value, Rounding rounding) {
    int exponent;

    if (type == TYPE_F64)
        return (Double){value}.bits;
    if (isnan(value))
        return (sign_bit(type) - 1) >> padding(&types[type]) << padding(&types[type]);
    if (type == TYPE_F32 && rounding <= ROUND_NEAREST)
        return (Single){(float)value}.bits;
    if (isinf(value))
        return (value < 0 ? sign_bit(type) : 0) | infinity(type) << padding(&types[type]);

    uint64_t significand = frexp(fabs(value), &exponent) * 0x1p53;
    return float_round(type, signbit(value), significand, exponent - 53, rounding);
}

double float_largest(Type type) {
    return float_decode(type, (infinity(type) - 1) << padding(&types[type]));
}

uint64_t float_flush(Type type, uint64_t bits) {
    unsigned below_exponent = types[type].bits - 1 - types[type].exponent_bits;

    return low_bits(bits, types[type].bits - 1) >> below_exponent ? bits : bits & sign_bit(type);
}
