#pragma once

/*
 * How one argument or result crosses a call, the same for every back end and for nvcc. A machine
 * scalar goes as it is, and an integer of an odd width or a 32-bit pointer as a machine integer.
 * All else is what PTX declares as `.align A .b8 name[SIZE]`, and goes as a structure or an array
 * in its storage type. That includes what is passed `byval`, of which the callee makes its own
 * copy.
 */

#include "daemon/worker/ir/emit.h"

typedef enum PassingKind {
    PASS_VALUE,
    /* The rest are for `byval`. Optimisers are slow on a large value, so that stays in memory. */
    PASS_CONTENTS,
    PASS_ADDRESS, /* large, where all callers are known */
    PASS_BYVAL,   /* large, to a function that then must not be inlined */
} PassingKind;

typedef struct Passing {
    Type own;    /* as the IR has it */
    Type stored; /* the storage type of that, or of what it points at */
    Type passed; /* in the new signature: perhaps `stored` in a structure that aligns it */
    PassingKind kind;
    bool is_signed;
    unsigned alignment; /* of what it points at */
} Passing;

/* `holder` is the function or the call whose attributes count. */
Passing passing_of(Unit *unit, Type type, Value holder, LLVMAttributeIndex index);

Value emit_passed(Unit *unit, const Passing *passing, Value value);
Value emit_received(Unit *unit, const Passing *passing, Value passed);
/* Gives a new function or call what it needs for PASS_BYVAL. */
void mark_byval(Unit *unit, const Passing *passing, Value holder, LLVMAttributeIndex index);

/* A kernel's `byval` parameter stays one, and gets a storage type. True if that is a change. */
bool retype_kernel_parameter(Unit *unit, Value kernel, unsigned parameter);
