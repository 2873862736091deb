#pragma once

/*
 * A rule says how one intrinsic or instruction is computed from simpler ones. What it emits is
 * looked at in turn, so a rule may use anything that is simpler than what it replaces.
 */

#include "daemon/worker/ir/emit.h"

#define MAX_RULE_OPERANDS 3
/* The first architecture with min.NaN and with fma on bfloat. */
#define ARCH_AMPERE 80
/* The first that adds and multiplies bfloat, and rounds to it in every mode. */
#define ARCH_HOPPER 90

typedef struct Operation {
    Value instruction;
    const struct Rule *rule;
    Type type; /* of the result */
    union {
        Value operands[MAX_RULE_OPERANDS]; /* the first few; NULL past the last */
        struct {
            Value x, y, z;
        };
    };
    bool derived; /* a lane or a promotion: no longer the instruction's own types */
} Operation;

enum {
    RULE_LANES = 1 << 0,   /* gets a vector one lane at a time */
    RULE_PROMOTE = 1 << 1, /* gets half and bfloat as float */
    RULE_ALWAYS = 1 << 2,  /* LLVM's back end needs it too */
    RULE_CORE = 1 << 3,    /* belongs to rewrite_to_core(), and so to both back ends */
    RULE_LAST = 1 << 4,    /* searches at some cost, so it waits for the last run of that */
};

/*
 * Returns the result; any value will do if there is none. NULL leaves the instruction alone, and
 * then nothing may have been emitted.
 */
typedef Value Expansion(Unit *unit, const Operation *operation);

typedef struct Rule {
    const char *intrinsic; /* without "llvm." and its types */
    Expansion *expand;     /* NULL ends a table */
    unsigned flags;
    int variant;       /* for an expansion that serves several rules */
    const char *other; /* likewise: the name of what it is expanded to */

    /* A rule for an instruction has no intrinsic. */
    LLVMOpcode opcode;
    bool (*applies)(Unit *unit, Value instruction); /* NULL: always */
} Rule;

/* In place of an opcode: whatever computes a vector's lanes one by one. */
#define ANY_ARITHMETIC ((LLVMOpcode)0)
/* A rule for the instructions of an opcode that are not in the core. */
#define LOWER(code, expansion)                                                                     \
    {NULL, expansion, RULE_CORE, .opcode = (code), .applies = is_outside_core}

extern const Rule integer_rules[], bit_rules[], exactness_rules[], comparison_rules[],
    float_rules[], directed_rules[], maths_rules[], conversion_rules[], vector_rules[],
    misc_rules[], hiding_rules[], space_rules[], index_rules[], access_rules[], lane_rules[],
    width_rules[];

/* The operation of the instruction, with its flags, on other operands and types. */
Expansion emit_again;
/* For what a back end does itself, but only on scalars or only on float and double. */
Expansion expand_to_itself;
/* The same operation, and a move after it. */
Expansion hide_result;
/* The same instruction, with a move before one operand. */
Value emit_hiding_operand(Unit *unit, Value instruction, unsigned operand);
/* Whether it is a result of inline PTX, and whether it is a cast of one. */
bool is_assembly(Value value);
bool is_hidden(Value x);
/* Whether something other than inline PTX uses it. */
bool is_seen(Value value);
bool is_outside_core(Unit *unit, Value instruction);
/* Whether the result or an operand of an instruction or a constant is of a type that has parts. */
bool involves_parts(Unit *unit, Value value);
void unfold_constants(Unit *unit, Value function);

/* Whether the core lacks this operation on a bfloat. */
bool lacks_bfloat(Unit *unit, Value instruction);
/* For a constrained floating-point intrinsic: the ordinary operation, or NULL. */
Value expand_constrained(Unit *unit, Value call);
/* Fails if one is left. */
int check_constrained(Unit *unit);

typedef enum Rounding { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY } Rounding;

/* What a call states in an operand. The dynamic mode is always to nearest. */
Rounding rounding_of(Unit *unit, Value call);
/* Of float, where the instruction stands. */
bool flushes_denormals(Unit *unit, Value instruction);

static inline const char *ptx_real_name(Type type) {
    if (is_short_float(type))
        return type_is(type, LLVMHalfTypeKind) ? "f16" : "bf16";
    return type_is(type, LLVMFloatTypeKind) ? "f32" : "f64";
}

static inline bool has_flag(Value instruction, LLVMFastMathFlags flag) {
    return LLVMGetFastMathFlags(instruction) & flag;
}

/* Of an operand that is a metadata string. */
static inline const char *metadata_text(Unit *unit, Value operand) {
    return arena_copy(unit->arena, metadata_string(operand));
}

/* An operand that must be a constant. */
static inline uint64_t immediate(Value operand) {
    return LLVMConstIntGetZExtValue(operand);
}
