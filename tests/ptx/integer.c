/* Integer arithmetic, logic and bit fields. */

#include "tests/ptx/thread.h"

#define WIDTH (types[in->type].bits)
#define SIGNED type_is_signed(in->type)

/* Defines a handler whose result is one expression. */
#define COMPUTE(name, expression)                                                                  \
    static void name(Thread *thread, const Instruction *in) {                                      \
        SLOT(0) = (expression);                                                                    \
    }

static uint64_t saturate_32(int64_t value) {
    return MAX(MIN(value, INT32_MAX), INT32_MIN);
}

static uint64_t unwrapped(uint64_t result, Type type) {
    return type == TYPE_S16 && result == 0x8000 ? UNWRAPPED_16 : result;
}

static uint64_t product(uint64_t a, uint64_t b, Type type, Mode part) {
    if (part == MODE_WIDE)
        return extend(a, type) * extend(b, type);
    if (part == MODE_LO)
        return a * b;
    if (type == TYPE_S64)
        return (__int128)(int64_t)a * (int64_t)b >> 64;
    return (unsigned __int128)extend(a, type) * extend(b, type) >> types[type].bits;
}

static uint64_t product_24(uint64_t a, uint64_t b, Type type, Mode part) {
    uint64_t full = type_is_signed(type) ? (uint64_t)(sign_extend(a, 24) * sign_extend(b, 24))
                                         : low_bits(a, 24) * low_bits(b, 24);

    return part == MODE_HI ? full >> 16 : full;
}

static bool less(uint64_t a, uint64_t b, Type type) {
    return type_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t reverse_bits(uint64_t value, unsigned width) {
    uint64_t reversed = 0;

    for (unsigned i = 0; i < width; i++)
        reversed = reversed << 1 | (value >> i & 1);
    return reversed;
}

static unsigned bit_length(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

COMPUTE(run_add, SLOT(1) + SLOT(2))
COMPUTE(run_sub, SLOT(1) - SLOT(2))
COMPUTE(run_sub_16, VALUE(1) ? VALUE(1) - VALUE(2) : unwrapped(-VALUE(2), in->type))
COMPUTE(run_add_sat, saturate_32(VALUE(1) + VALUE(2)))
COMPUTE(run_sub_sat, saturate_32(VALUE(1) - VALUE(2)))
COMPUTE(run_add_pair, (uint16_t)(SLOT(1) + SLOT(2)) | ((SLOT(1) >> 16) + (SLOT(2) >> 16)) << 16)
COMPUTE(run_mul, product(SLOT(1), SLOT(2), in->type, in->mode))
COMPUTE(run_mad, product(SLOT(1), SLOT(2), in->type, in->mode) + SLOT(3))
COMPUTE(run_mad_sat, saturate_32((int32_t)product(SLOT(1), SLOT(2), in->type, MODE_HI) + VALUE(3)))
COMPUTE(run_mul24, product_24(SLOT(1), SLOT(2), in->type, in->mode) + SLOT(3))
COMPUTE(run_sad,
        SLOT(3) + (less(VALUE(1), VALUE(2), in->type) ? SLOT(2) - SLOT(1) : SLOT(1) - SLOT(2)))
COMPUTE(run_neg, unwrapped(-VALUE(1), in->type))
COMPUTE(run_abs, unwrapped((int64_t)VALUE(1) < 0 ? -VALUE(1) : VALUE(1), in->type))
COMPUTE(run_and, (SLOT(1) ^ in->op[1].negated) & (SLOT(2) ^ in->op[2].negated))
COMPUTE(run_or, (SLOT(1) ^ in->op[1].negated) | (SLOT(2) ^ in->op[2].negated))
COMPUTE(run_xor, (SLOT(1) ^ in->op[1].negated) ^ (SLOT(2) ^ in->op[2].negated))
COMPUTE(run_not, ~SLOT(1) ^ in->op[1].negated)
COMPUTE(run_cnot, !VALUE(1))
COMPUTE(run_shl, (uint32_t)SLOT(2) < WIDTH ? SLOT(1) << (uint32_t)SLOT(2) : 0)
COMPUTE(run_shr, (uint32_t)SLOT(2) < WIDTH ? VALUE(1) >> (uint32_t)SLOT(2) : 0)
COMPUTE(run_shr_signed, (int64_t)VALUE(1) >> MIN((uint32_t)SLOT(2), 63))
COMPUTE(run_popc, __builtin_popcountll(VALUE(1)))
COMPUTE(run_clz, WIDTH - bit_length(VALUE(1)))
COMPUTE(run_brev, reverse_bits(SLOT(1), WIDTH))

/*
 * Subtraction adds the complement. The manual calls its flag a borrow, but it is that sum's carry:
 * libNVVM's own 128-bit division reads it with addc, and is right only so.
 */
static void add_with_carry(Thread *thread, const Instruction *in, uint64_t a, uint64_t b,
                           bool subtract) {
    bool takes_carry = in->opcode->name[strlen("add")] == 'c';
    unsigned __int128 sum = (unsigned __int128)low_bits(a, WIDTH) +
                            low_bits(subtract ? ~b : b, WIDTH) +
                            (takes_carry ? thread->carry : subtract);

    if (in->flags & FLAG_CC)
        thread->carry = sum >> WIDTH;
    SLOT(0) = sum;
}

static void run_addc(Thread *thread, const Instruction *in) {
    add_with_carry(thread, in, SLOT(1), SLOT(2), false);
}

static void run_subc(Thread *thread, const Instruction *in) {
    add_with_carry(thread, in, SLOT(1), SLOT(2), true);
}

static void run_madc(Thread *thread, const Instruction *in) {
    add_with_carry(thread, in, product(SLOT(1), SLOT(2), in->type, in->mode), SLOT(3), false);
}

static void divide(Thread *thread, const Instruction *in, bool remainder) {
    uint64_t a = VALUE(1), b = VALUE(2);

    if (!b)
        SLOT(0) = device_noise(thread->grid->device);
    else if (!SIGNED)
        SLOT(0) = remainder ? a % b : a / b;
    else if ((int64_t)b == -1)
        SLOT(0) = remainder ? 0 : -a;
    else
        SLOT(0) = remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b;
}

static void run_div(Thread *thread, const Instruction *in) {
    divide(thread, in, false);
}

static void run_rem(Thread *thread, const Instruction *in) {
    divide(thread, in, true);
}

static void choose_extreme(Thread *thread, const Instruction *in, bool maximum) {
    Type type = type_element(in->type);
    uint64_t result = 0;

    element_foreach (at, in->type) {
        uint64_t a = extend(SLOT(1) >> at, type), b = extend(SLOT(2) >> at, type);
        uint64_t chosen = less(a, b, type) == maximum ? b : a;

        if (!(in->flags & FLAG_RELU && (int64_t)chosen < 0))
            result |= low_bits(chosen, types[type].bits) << at;
    }
    SLOT(0) = result;
}

static void run_min(Thread *thread, const Instruction *in) {
    choose_extreme(thread, in, false);
}

static void run_max(Thread *thread, const Instruction *in) {
    choose_extreme(thread, in, true);
}

static void run_bfind(Thread *thread, const Instruction *in) {
    unsigned length = bit_length(SIGNED && (int64_t)VALUE(1) < 0 ? ~VALUE(1) : VALUE(1));

    SLOT(0) = length && in->flags & FLAG_SHIFTAMT ? WIDTH - length : length - 1;
}

static void run_fns(Thread *thread, const Instruction *in) {
    int32_t offset = SLOT(3);
    int64_t left = llabs(offset);
    uint32_t mask = SLOT(1), at = SLOT(2);

    for (; offset && at < 32 && (left -= mask >> at & 1); at += offset > 0 ? 1 : -1)
        ;
    SLOT(0) = at < 32 && mask >> at & 1 ? at : UINT32_MAX;
}

static void run_bfe(Thread *thread, const Instruction *in) {
    unsigned start = (uint8_t)SLOT(2), length = (uint8_t)SLOT(3);
    uint64_t field = SIGNED          ? (uint64_t)((int64_t)VALUE(1) >> MIN(start, 63))
                     : start < WIDTH ? VALUE(1) >> start
                                     : 0;

    SLOT(0) =
        SIGNED && length ? (uint64_t)sign_extend(field, MIN(length, 64)) : low_bits(field, length);
}

static void run_bfi(Thread *thread, const Instruction *in) {
    unsigned start = (uint8_t)SLOT(3), length = (uint8_t)SLOT(4);
    uint64_t mask = start < WIDTH ? low_bits(-1, length) << start : 0;

    SLOT(0) = (SLOT(2) & ~mask) | (SLOT(1) << (start & 63) & mask);
}

/* A count of bits after .clamp or .wrap. */
static unsigned bit_count(const Instruction *in, uint32_t count) {
    return in->flags & FLAG_CLAMP ? MIN(count, 32) : count % 32;
}

COMPUTE(run_bmsk, low_bits(-1, bit_count(in, SLOT(2))) << bit_count(in, SLOT(1)))

static void run_szext(Thread *thread, const Instruction *in) {
    unsigned count = bit_count(in, SLOT(2));

    SLOT(0) = SIGNED && count ? (uint64_t)sign_extend(SLOT(1), count) : low_bits(SLOT(1), count);
}

static void run_shf(Thread *thread, const Instruction *in) {
    uint64_t both = SLOT(2) << 32 | (uint32_t)SLOT(1);
    unsigned count = bit_count(in, SLOT(3));

    SLOT(0) = in->mode == MODE_L ? both << count >> 32 : both >> count;
}

static void run_lop3(Thread *thread, const Instruction *in) {
    uint64_t a = SLOT(1), b = SLOT(2), c = SLOT(3), result = 0;

    for (unsigned row = 0; row < 8; row++)
        if (SLOT(4) >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    SLOT(0) = result;
}

/* Which byte goes to place `i`. Bit 3 asks for its sign. */
static unsigned permutation(Mode mode, unsigned control, unsigned i) {
    unsigned low = control & 3;

    switch (mode) {
    case MODE_F4E:
        return low + i;
    case MODE_B4E:
        return (low - i) & 7;
    case MODE_RC8:
        return low;
    case MODE_ECL:
        return MAX(low, i);
    case MODE_ECR:
        return MIN(low, i);
    case MODE_RC16:
        return (low & 1) * 2 + (i & 1);
    default:
        return control >> 4 * i & 15;
    }
}

static void run_prmt(Thread *thread, const Instruction *in) {
    uint64_t both = SLOT(2) << 32 | (uint32_t)SLOT(1), result = 0;

    for (unsigned i = 0; i < 4; i++) {
        unsigned choice = permutation(in->mode, SLOT(3), i);
        int8_t byte = both >> 8 * (choice & 7);

        result |= (uint64_t)(uint8_t)(choice & 8 ? byte >> 7 : byte) << 8 * i;
    }
    SLOT(0) = result;
}

static uint64_t field_of(uint64_t value, unsigned index, unsigned width, Type type) {
    value >>= index * width;
    return type_is_signed(type) ? (uint64_t)sign_extend(value, width) : low_bits(value, width);
}

/* dp4a, and dp2a, which has a mode. */
static void run_dot_product(Thread *thread, const Instruction *in) {
    unsigned count = in->mode ? 2 : 4, first = in->mode == MODE_HI ? 2 : 0;
    uint64_t sum = SLOT(3);

    for (unsigned i = 0; i < count; i++)
        sum += field_of(SLOT(1), i, 32 / count, in->type) *
               field_of(SLOT(2), first + i, 8, in->more_types[0]);
    SLOT(0) = sum;
}

static bool has_mode(Instruction *in) {
    return in->mode;
}

#define WORDS " s32 s64 u32 u64 "

const Opcode integer_opcodes[] = {
    {"add", "dss", 1, INTEGERS, run_add},
    {"add", "dss", 1, "s16x2 u16x2", run_add_pair},
    {"add", "dss", 1, "s32 sat", run_add_sat},
    {"add", "dss", 1, WORDS "cc", run_addc},
    {"addc", "dss", 1, WORDS "cc", run_addc},
    {"sub", "dss", 1, "s16", run_sub_16},
    {"sub", "dss", 1, INTEGERS, run_sub},
    {"sub", "dss", 1, "s32 sat", run_sub_sat},
    {"sub", "dss", 1, WORDS "cc", run_subc},
    {"subc", "dss", 1, WORDS "cc", run_subc},
    {"mul", "dss", 1, INTEGERS "lo hi wide", run_mul, has_mode},
    {"mad", "dsss", 1, INTEGERS "lo hi wide", run_mad, has_mode},
    {"mad", "dsss", 1, "s32 hi sat", run_mad_sat, has_mode},
    {"mad", "dsss", 1, WORDS "lo hi cc", run_madc, has_mode},
    {"madc", "dsss", 1, WORDS "lo hi cc", run_madc, has_mode},
    {"mul24", "dss?s", 1, "s32 u32 lo hi", run_mul24, has_mode},
    {"mad24", "dsss", 1, "s32 u32 lo hi", run_mul24, has_mode},
    {"sad", "dsss", 1, INTEGERS, run_sad},
    {"div", "dss", 1, INTEGERS, run_div},
    {"rem", "dss", 1, INTEGERS, run_rem},
    {"neg", "ds", 1, "s16 s32 s64", run_neg},
    {"abs", "ds", 1, "s16 s32 s64", run_abs},
    {"min", "dss", 1, INTEGERS "s16x2 u16x2 relu", run_min},
    {"max", "dss", 1, INTEGERS "s16x2 u16x2 relu", run_max},
    {"and", "dss", 1, BITS "pred", run_and},
    {"or", "dss", 1, BITS "pred", run_or},
    {"xor", "dss", 1, BITS "pred", run_xor},
    {"not", "ds", 1, BITS "pred", run_not},
    {"cnot", "ds", 1, BITS, run_cnot},
    {"lop3", "dssss", 1, "b32", run_lop3},
    {"shl", "dss", 1, BITS, run_shl},
    {"shr", "dss", 1, BITS "u16 u32 u64", run_shr},
    {"shr", "dss", 1, "s16 s32 s64", run_shr_signed},
    {"shf", "dsss", 1, "b32 l r clamp wrap", run_shf, has_mode},
    {"popc", "ds", 1, "b32 b64", run_popc},
    {"clz", "ds", 1, "b32 b64", run_clz},
    {"brev", "ds", 1, "b32 b64", run_brev},
    {"bfind", "ds", 1, WORDS "shiftamt", run_bfind},
    {"fns", "dsss", 1, "b32", run_fns},
    {"bfe", "dsss", 1, WORDS, run_bfe},
    {"bfi", "dssss", 1, "b32 b64", run_bfi},
    {"bmsk", "dss", 1, "b32 clamp wrap", run_bmsk},
    {"szext", "dss", 1, "s32 u32 clamp wrap", run_szext},
    {"prmt", "dsss", 1, "b32 f4e b4e rc8 ecl ecr rc16", run_prmt},
    {"dp4a", "dsss", 2, "s32 u32", run_dot_product},
    {"dp2a", "dsss", 2, "s32 u32 lo hi", run_dot_product, has_mode},
    {0},
};
