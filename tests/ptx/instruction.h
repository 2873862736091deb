#pragma once

/*
 * An instruction is decoded once. Every operand becomes a slot of its function's register file,
 * constants too. The bits of a slot above its register's width mean nothing: readers extend().
 */

#include "tests/ptx/types.h"

#define WARP_SIZE 32

typedef struct Thread Thread;
typedef struct Instruction Instruction;
typedef void Handler(Thread *thread, const Instruction *in);

typedef enum Space {
    SPACE_GENERIC,
    SPACE_SHARED,
    SPACE_CONST,
    SPACE_PARAM,
    SPACE_LOCAL,
    SPACE_GLOBAL,
} Space;

/* The slots that every function has. */
enum { SLOT_ZERO, SLOT_TRUE, SLOT_SINK, SLOT_FRAME, SLOT_FIRST_FREE };

/* Modifiers that choose among alternatives. An instruction keeps them in the order written. */
typedef enum Mode {
    MODE_NONE,
    MODE_EQ,
    MODE_NE,
    MODE_LT,
    MODE_LE,
    MODE_GT,
    MODE_GE,
    MODE_LO,
    MODE_LS,
    MODE_HI,
    MODE_HS,
    MODE_EQU,
    MODE_NEU,
    MODE_LTU,
    MODE_LEU,
    MODE_GTU,
    MODE_GEU,
    MODE_NUM,
    MODE_NAN,
    MODE_AND,
    MODE_OR,
    MODE_XOR,
    MODE_ADD,
    MODE_INC,
    MODE_DEC,
    MODE_MIN,
    MODE_MAX,
    MODE_CAS,
    MODE_EXCH,
    MODE_POPC,
    MODE_WIDE,
    MODE_L,
    MODE_R,
    MODE_F4E,
    MODE_B4E,
    MODE_RC8,
    MODE_ECL,
    MODE_ECR,
    MODE_RC16,
    MODE_FINITE,
    MODE_INFINITE,
    MODE_NUMBER,
    MODE_NOTANUMBER,
    MODE_NORMAL,
    MODE_SUBNORMAL,
    MODE_UP,
    MODE_DOWN,
    MODE_BFLY,
    MODE_IDX,
    MODE_ALL,
    MODE_ANY,
    MODE_UNI,
    MODE_BALLOT,
    MODE_ROW,
    MODE_COL,
    MODE_COUNT,
} Mode;

typedef enum Flag {
    FLAG_FTZ = 1 << 0,
    FLAG_SAT = 1 << 1,
    FLAG_SATFINITE = 1 << 2,
    FLAG_RELU = 1 << 3,
    FLAG_APPROX = 1 << 4,
    FLAG_FULL = 1 << 5,
    FLAG_NAN = 1 << 6,
    FLAG_XORSIGN = 1 << 7,
    FLAG_ABS = 1 << 8,
    FLAG_CC = 1 << 9,
    FLAG_CLAMP = 1 << 10,
    FLAG_SHIFTAMT = 1 << 11,
    FLAG_TO = 1 << 12,
    FLAG_TRANS = 1 << 13,
    FLAG_CACHE_HINT = 1 << 14,
    FLAG_INTEGRAL = 1 << 15, /* .rni and its kin */
} Flag;

typedef struct Operand {
    uint32_t slot;
    uint32_t pair;            /* the p of d|p */
    uint32_t count;           /* of elements: 1 for a scalar, 0 if it was left out */
    bool negated, predicate;  /* written !p; a predicate register */
    const uint32_t *elements; /* their slots */
    int64_t offset;           /* added to an address; for a label, the distance to it */
} Operand;

/*
 * A row of the table of instructions. `operands` has a letter for each:
 *
 *   d  a destination, or d|p      D  the same, or a vector of them
 *   s  a source                   S  the same, or a vector of them
 *   a  an [address]               N  as S, or the address of any variable
 *   l  a label                    ?  those that follow may be left out
 */
typedef struct Opcode {
    const char *name, *operands;
    unsigned type_count;
    const char *modifiers; /* all that it takes, types too, between spaces */
    Handler *run;
    /* May refuse a decoded instruction, or give it another handler. */
    bool (*prepare)(Instruction *in);
} Opcode;

struct Instruction {
    Handler *run;
    Operand *op;
    uint32_t guard;
    bool guard_negated;
    uint8_t vector; /* .v2 to .v8, or .x1 to .x4; else 1 */
    uint16_t flags;
    Type type, more_types[3];
    Space space;
    Rounding rounding;
    Mode mode, second_mode;
    uint16_t m, n, k; /* a matrix shape */
    unsigned line;
    const char *text; /* the opcode with its modifiers */
    const Opcode *opcode;
    const struct Call *call;
};

#define INTEGERS " s16 s32 s64 u16 u32 u64 "
#define BITS " b16 b32 b64 "
#define HALVES " f16 f16x2 bf16 bf16x2 "
#define ROUNDINGS " rn rz rm rp "
#define SCOPES " cta cluster gpu sys "
#define SHARED " shared shared::cta "

/* Each subject's part of the table. They end with an empty row. */
extern const Opcode integer_opcodes[], float_opcodes[], compare_opcodes[], convert_opcodes[],
    transfer_opcodes[], control_opcodes[], sync_opcodes[], tensor_opcodes[];

/* Fills in what an opcode with its modifiers says. False if no row takes it. */
bool instruction_decode(Instruction *in, const char *text);
/* SPACE_GENERIC if it names none. */
Space space_named(const char *name);
const char *space_name(Space space);

/* The last type, which is that of the sources. */
static inline Type instruction_source_type(const Instruction *in) {
    return in->opcode->type_count > 1 ? in->more_types[in->opcode->type_count - 2] : in->type;
}
