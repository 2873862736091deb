#pragma once

/* PTX's types, and the encodings of its floating-point formats. */

#include "protocol/base/base.h"

typedef enum Type {
    TYPE_NONE,
    TYPE_PRED,
    TYPE_B8,
    TYPE_B16,
    TYPE_B32,
    TYPE_B64,
    TYPE_B128,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_U16X2,
    TYPE_S8,
    TYPE_S16,
    TYPE_S32,
    TYPE_S64,
    TYPE_S16X2,
    TYPE_E4M3,
    TYPE_E5M2,
    TYPE_F16,
    TYPE_BF16,
    TYPE_TF32,
    TYPE_F32,
    TYPE_F64,
    TYPE_E4M3X2,
    TYPE_E5M2X2,
    TYPE_F16X2,
    TYPE_BF16X2,
    TYPE_F32X2,
    TYPE_COUNT,
} Type;

typedef struct TypeInfo {
    const char *name;
    uint8_t bits;
    uint8_t exponent_bits, fraction_bits;
    Type half; /* of a pair */
} TypeInfo;

typedef enum Rounding {
    ROUND_NONE,
    ROUND_NEAREST,
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_AWAY
} Rounding;

extern const TypeInfo types[TYPE_COUNT];

Type type_named(const char *name);

static inline bool type_is_signed(Type type) {
    return type >= TYPE_S8 && type <= TYPE_S16X2;
}

static inline bool type_is_float(Type type) {
    return type >= TYPE_E4M3;
}

/* The type of one element: a pair's half, or else the type itself. */
static inline Type type_element(Type type) {
    return types[type].half ?: type;
}

/* `at` is the position of each element's lowest bit. */
#define element_foreach(at, type)                                                                  \
    for (unsigned at = 0; at < 64 && at < types[type].bits; at += types[type_element(type)].bits)

static inline uint64_t low_bits(uint64_t value, unsigned count) {
    return count >= 64 ? value : value & ((1ULL << count) - 1);
}

static inline int64_t sign_extend(uint64_t value, unsigned count) {
    return (int64_t)(value << (-count & 63)) >> (-count & 63);
}

/*
 * ptxas negates 16-bit integers in 32 bits and does not wrap the result, so whatever takes
 * -(-32768) as an s16 gets +32768. Such a result has these bits.
 */
#define UNWRAPPED_16 0x5ca1ab1e0dd08000ULL

/* The low bits of a register as a value of that type. */
static inline uint64_t extend(uint64_t value, Type type) {
    unsigned unused = -types[type].bits & 63;

    if (!type_is_signed(type) || (value == UNWRAPPED_16 && type == TYPE_S16))
        return value << unused >> unused;
    return sign_extend(value, types[type].bits);
}

static inline uint64_t sign_bit(Type type) {
    return 1ULL << ((types[type].bits - 1) & 63);
}

/* A double holds every value of every format exactly. */
double float_decode(Type type, uint64_t bits);
/* NaNs become the canonical one, except in f64. */
uint64_t float_encode(Type type, double value, Rounding rounding);
/* Rounds significand * 2^exponent. */
uint64_t float_round(Type type, bool negative, uint64_t significand, int exponent,
                     Rounding rounding);
double float_largest(Type type);
/* A subnormal number becomes a zero of its sign. */
uint64_t float_flush(Type type, uint64_t bits);
