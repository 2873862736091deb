/*
 * Gives every atomic instruction the first of these forms that is right for it:
 *
 * 1. In a thread's own memory, where PTX has no atomics: a plain load and store.
 * 2. Relaxed, for the device: the instruction itself, which both back ends compile rightly and
 *    optimise as nvcc does.
 * 3. One PTX instruction with the ordering, the scope and the space.
 * 4. A loop around a compare-and-swap of the value, or of the word that holds it.
 *
 * Where the space is unknown, 3 and 4 first test for a thread's own memory, as cuda::atomic does.
 */

#include "daemon/worker/ir/rewrite/atomic/atomic.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

#define WORD_BITS 32
#define MAX_BITS 128

unsigned scope_id(const Unit *unit, Scope scope) {
    static const char *const names[] = {"singlethread", "block", "cluster", "device", ""};

    return LLVMGetSyncScopeID(unit->context, names[scope], strlen(names[scope]));
}

/* Another target's scope becomes the widest, which is right whatever it meant. */
static Scope scope_of(const Unit *unit, Value instruction) {
    Scope scope = SCOPE_THREAD;

    while (scope < SCOPE_SYSTEM && scope_id(unit, scope) != LLVMGetAtomicSyncScopeID(instruction))
        scope++;
    return scope;
}

/* PTX has one ordering for both outcomes. */
static LLVMAtomicOrdering exchange_ordering(Value instruction) {
    LLVMAtomicOrdering success = LLVMGetCmpXchgSuccessOrdering(instruction);
    LLVMAtomicOrdering failure = LLVMGetCmpXchgFailureOrdering(instruction);

    if (success == LLVMAtomicOrderingRelease && failure == LLVMAtomicOrderingAcquire)
        return LLVMAtomicOrderingAcquireRelease;
    return MAX(success, failure);
}

static Atomic describe(const Unit *unit, Value instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    Atomic atomic = {
        .opcode = opcode,
        .ordering = opcode == LLVMAtomicCmpXchg ? exchange_ordering(instruction)
                                                : LLVMGetOrdering(instruction),
        .scope = scope_of(unit, instruction),
        .pointer = LLVMGetOperand(instruction, opcode == LLVMStore),
    };

    if (opcode == LLVMStore) {
        atomic.value = LLVMGetOperand(instruction, 0);
    } else if (opcode == LLVMAtomicRMW) {
        atomic.operation = LLVMGetAtomicRMWBinOp(instruction);
        atomic.value = LLVMGetOperand(instruction, 1);
    } else if (opcode == LLVMAtomicCmpXchg) {
        atomic.expected = LLVMGetOperand(instruction, 1);
        atomic.value = LLVMGetOperand(instruction, 2);
    }
    atomic.type = LLVMTypeOf(atomic.value ?: instruction);
    if (atomic.scope == SCOPE_THREAD || atomic.ordering == LLVMAtomicOrderingUnordered)
        atomic.ordering = LLVMAtomicOrderingMonotonic;
    return atomic;
}

static Value emit_plain(Unit *unit, const Atomic *atomic) {
    unsigned alignment = type_bits(unit, atomic->type) / 8;

    if (atomic->opcode == LLVMStore) {
        emit_store(unit, atomic->value, atomic->pointer, alignment);
        return NULL;
    }

    Value old = emit_load(unit, atomic->type, atomic->pointer, alignment);

    if (atomic->opcode != LLVMLoad)
        emit_store(unit, emit_atomic_update(unit, atomic, old), atomic->pointer, alignment);
    return old;
}

/* The compare-and-swap that can stand in for an access. */
static Atomic exchange_for(Unit *unit, const Atomic *atomic) {
    Atomic exchange = *atomic;

    exchange.opcode = LLVMAtomicCmpXchg;
    exchange.type = integer_type(unit, type_bits(unit, atomic->type));
    if (type_bits(unit, atomic->type) < WORD_BITS && !ptx_has_atomic(unit, &exchange))
        exchange.type = integer_type(unit, WORD_BITS);
    return exchange;
}

static Value emit_exchange_loop(Unit *unit, const Atomic *atomic) {
    Atomic exchange = exchange_for(unit, atomic);
    unsigned word_bits = integer_bits(exchange.type);
    Value shift = number(exchange.type, 0);

    if (word_bits > type_bits(unit, atomic->type)) {
        Value address = emit_cast(unit, LLVMPtrToInt, atomic->pointer, exchange.type);

        shift = emit_shl_by(unit, emit_and(unit, address, number32(unit, WORD_BITS / 8 - 1)), 3);
        exchange.pointer = emit_align_down(unit, atomic->pointer, WORD_BITS / 8);
    }

    Atomic guess = {.opcode = LLVMLoad,
                    .ordering = LLVMAtomicOrderingMonotonic,
                    .scope = atomic->scope,
                    .type = exchange.type,
                    .pointer = exchange.pointer};
    Loop loop = {0};
    Value word = loop_variable(unit, &loop, emit_ptx_atomic(unit, &guess));
    Value old = emit_from_bits(unit, emit_lshr(unit, word, shift), atomic->type);
    Value new = emit_bits_of(unit, emit_atomic_update(unit, atomic, old));

    if (word_bits > type_bits(unit, atomic->type)) {
        Value flips = emit_xor(unit, emit_bits_of(unit, old), new);

        new =
            emit_xor(unit, word, emit_shl(unit, emit_resize(unit, flips, word_bits, false), shift));
    }
    exchange.expected = word;
    exchange.value = new;

    Value seen = emit_ptx_atomic(unit, &exchange);

    loop_update(&loop, word, seen);
    loop_until(unit, &loop, emit_icmp(unit, seen, LLVMIntEQ, word));
    return old;
}

/* LLVM 7 gives the intrinsic the base of an address, and fails if that is of another type. */
static Value emit_is_local(Unit *unit, Value pointer) {
    static const char test[] =
        "{ .reg .pred own_p; isspacep.local own_p, $1; selp.u32 $0, 1, 0, own_p; }";

    if (is_old_reader(unit))
        return emit_is_nonzero(
            unit, emit_ptx(unit, PTX_PURE, test, integer_type(unit, 32), VALUES(pointer)));
    return emit_call(unit, "llvm.nvvm.isspacep.local", integer_type(unit, 1), VALUES(pointer));
}

static void return_if_local(Unit *unit, const Atomic *atomic) {
    LLVMBasicBlockRef local = emit_block(unit), elsewhere = emit_block(unit);

    LLVMBuildCondBr(unit->builder, emit_is_local(unit, atomic->pointer), local, elsewhere);
    LLVMPositionBuilderAtEnd(unit->builder, local);
    emit_return(unit, emit_plain(unit, atomic));
    LLVMPositionBuilderAtEnd(unit->builder, elsewhere);
}

static Value helper_body(Unit *unit, Value *parameters, const void *context) {
    Atomic atomic = *(const Atomic *)context;

    atomic.pointer = parameters[0];
    atomic.value = atomic.value ? parameters[1] : NULL;
    atomic.expected = atomic.expected ? parameters[2] : NULL;
    if (space_of(atomic.pointer) == SPACE_GENERIC)
        return_if_local(unit, &atomic);
    return ptx_has_atomic(unit, &atomic) ? emit_ptx_atomic(unit, &atomic)
                                         : emit_exchange_loop(unit, &atomic);
}

static Value emit_in_helper(Unit *unit, const Atomic *atomic) {
    const char *name = arena_printf(unit->arena, "atomic_%d_%d_%d_%d_%u_%s", atomic->opcode,
                                    atomic->operation, atomic->ordering, atomic->scope,
                                    space_of(atomic->pointer), type_text(unit, atomic->type));
    Value arguments[] = {atomic->pointer, atomic->value, atomic->expected};

    return emit_helper_call(unit, name, helper_body, atomic,
                            atomic->opcode == LLVMStore ? LLVMVoidTypeInContext(unit->context)
                                                        : atomic->type,
                            arguments, 1 + !!atomic->value + !!atomic->expected);
}

/* PTX only adds. */
static void turn_subtraction_into_addition(Unit *unit, Atomic *atomic) {
    if (atomic->operation == LLVMAtomicRMWBinOpSub) {
        atomic->operation = LLVMAtomicRMWBinOpAdd;
        atomic->value = emit_negate(unit, atomic->value);
    } else if (atomic->operation == LLVMAtomicRMWBinOpFSub) {
        atomic->operation = LLVMAtomicRMWBinOpFAdd;
        atomic->value = LLVMBuildFNeg(unit->builder, atomic->value, "");
    }
}

static bool is_shared_between_threads(unsigned space) {
    return space == SPACE_GENERIC || space == SPACE_GLOBAL || space == SPACE_SHARED ||
           space == SPACE_CLUSTER;
}

/* Both back ends write such an instruction as an `atom` with no ordering and no scope. */
static bool needs_no_help(Unit *unit, const Atomic *atomic, unsigned space) {
    Atomic addition = *atomic;
    bool is_integer = type_is(atomic->type, LLVMIntegerTypeKind);
    bool is_float_addition =
        atomic->operation == LLVMAtomicRMWBinOpFAdd && !type_is(atomic->type, LLVMVectorTypeKind);
    unsigned bits = type_bits(unit, atomic->type);

    if (addition.operation == LLVMAtomicRMWBinOpSub)
        addition.operation = LLVMAtomicRMWBinOpAdd;
    return (atomic->opcode == LLVMAtomicRMW || atomic->opcode == LLVMAtomicCmpXchg) &&
           atomic->ordering == LLVMAtomicOrderingMonotonic && atomic->scope == SCOPE_DEVICE &&
           (is_integer || is_float_addition) && (bits == 32 || bits == 64) &&
           is_shared_between_threads(space) && ptx_has_atomic(unit, &addition);
}

static int check_possible(Unit *unit, Value instruction, const Atomic *atomic, unsigned space) {
    unsigned bits = type_bits(unit, atomic->type);
    Atomic exchange = exchange_for(unit, atomic);

    if (LLVMGetAlignment(instruction) < bits / 8)
        return unit_fail(unit, instruction,
                         "an atomic access of %u bytes must be aligned to them, not to %u",
                         bits / 8, LLVMGetAlignment(instruction));
    if (space == SPACE_CONSTANT && atomic->opcode != LLVMLoad)
        return unit_fail(unit, instruction, "an atomic operation writes to constant memory");
    if (is_shared_between_threads(space) && !ptx_has_atomic(unit, atomic) &&
        !ptx_has_atomic(unit, &exchange))
        return unit_fail(unit, instruction, "%s has no such atomic operation on %u bits%s",
                         unit->arch.name, bits, bits == MAX_BITS ? ": it needs sm_90" : "");
    return 0;
}

static Value emit_access(Unit *unit, Atomic atomic, unsigned space) {
    if (!is_shared_between_threads(space))
        return emit_plain(unit, &atomic);

    turn_subtraction_into_addition(unit, &atomic);
    atomic.pointer = emit_to_space(unit, atomic.pointer, space);
    if (space != SPACE_GENERIC && ptx_has_atomic(unit, &atomic))
        return emit_ptx_atomic(unit, &atomic);
    return emit_in_helper(unit, &atomic);
}

static int rewrite_access(Unit *unit, Value instruction) {
    Atomic atomic = describe(unit, instruction);
    unsigned space = infer_space(atomic.pointer);

    if (check_possible(unit, instruction, &atomic, space) < 0)
        return -EINVAL;
    if (space == SPACE_SHARED) /* nothing outside the device can see it */
        atomic.scope = MIN(atomic.scope, SCOPE_DEVICE);

    if (needs_no_help(unit, &atomic, space)) {
        /* libNVVM knows no names of scopes, and takes their absence for the device. */
        LLVMSetAtomicSyncScopeID(
            instruction,
            scope_id(unit, unit->backend == BACKEND_NVVM ? SCOPE_SYSTEM : SCOPE_DEVICE));
        return 0;
    }

    Value result = emit_access(unit, atomic, space);

    if (atomic.expected) {
        Value parts[] = {result, emit_icmp(unit, result, LLVMIntEQ, atomic.expected)};

        result = emit_compose(unit, LLVMTypeOf(instruction), parts);
    }
    replace_instruction(instruction, result);
    return 1;
}

static int rewrite_instruction(Unit *unit, Value instruction) {
    LLVMPositionBuilderBefore(unit->builder, instruction);
    if (!LLVMIsAFenceInst(instruction))
        return rewrite_access(unit, instruction);
    replace_instruction(instruction, emit_ptx_fence(unit, LLVMGetOrdering(instruction),
                                                    scope_of(unit, instruction)));
    return 1;
}

int rewrite_atomics(Unit *unit) {
    bool changed = spell_out_scoped_atomics(unit);

    function_foreach (function, unit->module) {
        instruction_foreach (instruction, function) {
            int r = LLVMIsAtomic(instruction) ? rewrite_instruction(unit, instruction) : 0;

            if (r < 0)
                return r;
            changed |= r;
        }
    }
    return changed;
}
