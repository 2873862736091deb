/* Comparisons and selections. */

#include <math.h>

#include "tests/ptx/thread.h"

typedef enum Order { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 } Order;

/* The outcomes for which each comparison holds. */
static const uint8_t holds[MODE_COUNT] = {
    [MODE_EQ] = EQUAL,
    [MODE_NE] = LESS | GREATER,
    [MODE_LT] = LESS,
    [MODE_LE] = LESS | EQUAL,
    [MODE_GT] = GREATER,
    [MODE_GE] = GREATER | EQUAL,
    [MODE_LO] = LESS,
    [MODE_LS] = LESS | EQUAL,
    [MODE_HI] = GREATER,
    [MODE_HS] = GREATER | EQUAL,
    [MODE_EQU] = UNORDERED | EQUAL,
    [MODE_NEU] = UNORDERED | LESS | GREATER,
    [MODE_LTU] = UNORDERED | LESS,
    [MODE_LEU] = UNORDERED | LESS | EQUAL,
    [MODE_GTU] = UNORDERED | GREATER,
    [MODE_GEU] = UNORDERED | GREATER | EQUAL,
    [MODE_NUM] = LESS | EQUAL | GREATER,
    [MODE_NAN] = UNORDERED,
};

static Order order(const Instruction *in, Type type, uint64_t a, uint64_t b) {
    if (type_is_float(type)) {
        double x = float_input(in, type, a), y = float_input(in, type, b);

        return x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
    }

    uint64_t bias = type_is_signed(type) ? 1ULL << 63 : 0;
    a = extend(a, type) ^ bias;
    b = extend(b, type) ^ bias;
    return a < b ? LESS : a == b ? EQUAL : GREATER;
}

/* Compares the sources' low or high elements. */
static bool compare(Thread *thread, const Instruction *in, Type sources, bool high) {
    Type type = type_element(sources);
    unsigned at = high ? types[type].bits : 0;

    return holds[in->mode] & order(in, type, SLOT(1) >> at, SLOT(2) >> at);
}

static bool combine(Thread *thread, const Instruction *in, bool value) {
    if (!in->second_mode)
        return value;

    bool other = PREDICATE(3);
    return in->second_mode == MODE_AND  ? value && other
           : in->second_mode == MODE_OR ? value || other
                                        : value != other;
}

static void run_setp(Thread *thread, const Instruction *in) {
    bool first = compare(thread, in, in->type, false);
    bool second = types[in->type].half ? compare(thread, in, in->type, true) : !first;

    second = combine(thread, in, second);
    SLOT(0) = combine(thread, in, first);
    thread->r[in->op[0].pair] = second;
}

static void run_set(Thread *thread, const Instruction *in) {
    Type sources = in->more_types[0], type = type_element(in->type);
    uint64_t yes = type_is_float(type) ? float_encode(type, 1, ROUND_NEAREST) : UINT64_MAX;
    uint64_t low = combine(thread, in, compare(thread, in, sources, false)) ? yes : 0;

    if (types[sources].half)
        low = (uint16_t)low |
              (combine(thread, in, compare(thread, in, sources, true)) ? yes << 16 : 0);
    SLOT(0) = low;
}

static void run_selp(Thread *thread, const Instruction *in) {
    SLOT(0) = PREDICATE(3) ? SLOT(1) : SLOT(2);
}

static void run_slct(Thread *thread, const Instruction *in) {
    SLOT(0) = order(in, in->more_types[0], SLOT(3), 0) & (EQUAL | GREATER) ? SLOT(1) : SLOT(2);
}

static void run_testp(Thread *thread, const Instruction *in) {
    double value = float_decode(in->type, SLOT(1));
    bool subnormal = float_decode(in->type, float_flush(in->type, SLOT(1))) == 0 && value != 0;

    SLOT(0) = in->mode == MODE_FINITE       ? isfinite(value) != 0
              : in->mode == MODE_INFINITE   ? isinf(value) != 0
              : in->mode == MODE_NUMBER     ? !isnan(value)
              : in->mode == MODE_NOTANUMBER ? isnan(value) != 0
              : in->mode == MODE_NORMAL     ? isfinite(value) && !subnormal
                                            : subnormal;
}

static bool is_comparison(Instruction *in) {
    return holds[in->mode] && !in->second_mode == !in->op[3].count;
}

#define SCALARS INTEGERS BITS "f32 f64 "
#define COMPARISONS                                                                                \
    SCALARS HALVES "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"

const Opcode compare_opcodes[] = {
    {"setp", "dss?s", 1, COMPARISONS, run_setp, is_comparison},
    {"set", "dss?s", 2, COMPARISONS, run_set, is_comparison},
    {"selp", "dsss", 1, SCALARS, run_selp},
    {"slct", "dsss", 2, SCALARS "ftz", run_slct},
    {"testp", "ds", 1, "f32 f64 finite infinite number notanumber normal subnormal", run_testp},
    {0},
};
