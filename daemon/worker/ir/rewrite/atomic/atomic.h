#pragma once

/*
 * One atomic access, and how PTX performs it. Neither back end keeps every ordering and scope, so
 * all but the plainest accesses are written as inline PTX.
 */

#include "daemon/worker/ir/emit.h"

/* From narrow to wide. */
typedef enum Scope { SCOPE_THREAD, SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_SYSTEM } Scope;

/* The shared memory of a whole cluster. */
#define SPACE_CLUSTER 7

typedef struct Atomic {
    LLVMOpcode opcode;            /* a load, store, atomicrmw or cmpxchg */
    LLVMAtomicRMWBinOp operation; /* of an atomicrmw */
    LLVMAtomicOrdering ordering;
    Scope scope;
    Type type;
    Value pointer;
    Value value;    /* NULL in a load */
    Value expected; /* only in a cmpxchg */
} Atomic;

/* LLVM's id for a scope's name. */
unsigned scope_id(const Unit *unit, Scope scope);

/* The space that a pointer certainly points into, or generic. */
unsigned infer_space(Value pointer);

/* Turns NVVM's intrinsics with a scope into instructions. True if there were any to turn. */
bool spell_out_scoped_atomics(Unit *unit);

/* What an atomicrmw or a cmpxchg leaves in memory that held `old`. */
Value emit_atomic_update(Unit *unit, const Atomic *atomic, Value old);

/* Whether one instruction of the unit's architecture performs the access. */
bool ptx_has_atomic(Unit *unit, const Atomic *atomic);
/* That instruction, with the fences that it needs. Returns the old value, or NULL for a store. */
Value emit_ptx_atomic(Unit *unit, const Atomic *atomic);
Value emit_ptx_fence(Unit *unit, LLVMAtomicOrdering ordering, Scope scope);
