#pragma once

/*
 * A rule says how one intrinsic or instruction is computed from simpler ones. What it emits is
 * looked at in turn, so a rule may use anything that is simpler than what it replaces.
 */

#include "daemon/worker/ir/emit.h"

#define MAX_RULE_OPERANDS 3
/* The first architecture with min.NaN and with arithmetic on bfloat. */
#define ARCH_AMPERE 80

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
    RULE_OLD = 1 << 3,     /* only libNVVM's LLVM 7 reader needs it */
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

    /* A rule for an instruction has no intrinsic. It sees only those with unusual types. */
    LLVMOpcode opcode;
    bool (*applies)(Unit *unit, Value instruction); /* NULL: always */
} Rule;

extern const Rule integer_rules[], bit_rules[], float_rules[], maths_rules[], conversion_rules[],
    vector_rules[], packed_rules[], misc_rules[];

/* For what a back end does itself, but only on scalars or only on float and double. */
Expansion expand_to_itself;
bool takes_bfloat(Unit *unit, Value instruction);
/* For a constrained floating-point intrinsic: the ordinary operation, or NULL. */
Value expand_constrained(Unit *unit, Value call);

/* Of an operand that is a metadata string. */
static inline const char *metadata_text(Unit *unit, Value operand) {
    return arena_copy(unit->arena, metadata_string(operand));
}

/* An operand that must be a constant. */
static inline uint64_t immediate(Value operand) {
    return LLVMConstIntGetZExtValue(operand);
}
