/*
 * Atomic accesses as PTX instructions, mapped as in NVIDIA's ABI for atomics so that they
 * synchronise with code from nvcc: seq_cst is fence.sc, then the access as an acquire (a store:
 * relaxed). Before sm_70 PTX has no orderings, and membar stands on either side instead.
 *
 * A read-modify-write is always `atom`. `red` would not synchronise with a later acquire fence,
 * and ptxas makes one where that is safe.
 */

#include "daemon/worker/ir/rewrite/atomic/atomic.h"

/* The first architectures that have these. */
enum { ARCH_SCOPES = 60, ARCH_ORDERINGS = 70, ARCH_CLUSTERS = 90 };

#define RMW(name) LLVMAtomicRMWBinOp##name

static const char *scope_suffix(const Unit *unit, Scope scope) {
    if (scope == SCOPE_CLUSTER && unit->arch.number >= ARCH_CLUSTERS)
        return ".cluster";
    return scope <= SCOPE_BLOCK ? ".cta" : scope <= SCOPE_DEVICE ? ".gpu" : ".sys";
}

static const char *ordering_suffix(const Atomic *atomic) {
    switch (atomic->ordering) {
    case LLVMAtomicOrderingSequentiallyConsistent:
        return atomic->opcode == LLVMStore ? ".relaxed" : ".acquire";
    case LLVMAtomicOrderingAcquireRelease:
        return ".acq_rel";
    case LLVMAtomicOrderingAcquire:
        return ".acquire";
    case LLVMAtomicOrderingRelease:
        return ".release";
    default:
        return ".relaxed";
    }
}

static const char *qualifiers(Unit *unit, const Atomic *atomic) {
    const char *scope = scope_suffix(unit, atomic->scope);

    if (unit->arch.number >= ARCH_ORDERINGS)
        return arena_printf(unit->arena, "%s%s", ordering_suffix(atomic), scope);
    if (atomic->opcode == LLVMLoad || atomic->opcode == LLVMStore)
        return ".volatile";
    return unit->arch.number >= ARCH_SCOPES ? scope : "";
}

static const char *space_suffix(unsigned space) {
    switch (space) {
    case SPACE_GLOBAL:
        return ".global";
    case SPACE_SHARED:
        return ".shared";
    case SPACE_CLUSTER:
        return ".shared::cluster";
    default:
        return "";
    }
}

static const char *float_addition(const Unit *unit, Type type) {
    static const struct {
        LLVMTypeKind kind;
        unsigned bits, since;
        const char *name;
    } additions[] = {
        {LLVMFloatTypeKind, 32, 0, "add.f32"},
        {LLVMDoubleTypeKind, 64, 60, "add.f64"},
        {LLVMHalfTypeKind, 16, 70, "add.noftz.f16"},
        {LLVMHalfTypeKind, 32, 60, "add.noftz.f16x2"},
        {LLVMBFloatTypeKind, 16, 90, "add.noftz.bf16"},
        {LLVMBFloatTypeKind, 32, 90, "add.noftz.bf16x2"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
        if (type_is(lane_type(type), additions[i].kind) &&
            type_bits(unit, type) == additions[i].bits && unit->arch.number >= additions[i].since)
            return additions[i].name;
    return NULL;
}

/* The end of the instruction's name, such as "max.s32", or NULL if there is none. */
static const char *operation_name(Unit *unit, const Atomic *atomic) {
    static const char *const on_integers[] = {
        [RMW(Xchg)] = "exch.b",    [RMW(Add)] = "add.u",      [RMW(And)] = "and.b",
        [RMW(Or)] = "or.b",        [RMW(Xor)] = "xor.b",      [RMW(Max)] = "max.s",
        [RMW(Min)] = "min.s",      [RMW(UMax)] = "max.u",     [RMW(UMin)] = "min.u",
        [RMW(UIncWrap)] = "inc.u", [RMW(UDecWrap)] = "dec.u",
    };
    unsigned bits = type_bits(unit, atomic->type), arch = unit->arch.number;
    unsigned narrowest = 32, widest = 64, widest_exchange = arch >= ARCH_CLUSTERS ? 128 : 64;
    const char *name = NULL;

    if (atomic->opcode == LLVMLoad || atomic->opcode == LLVMStore) {
        name = "b";
        narrowest = 8;
        widest = arch >= ARCH_ORDERINGS ? 128 : 64;
    } else if (atomic->opcode == LLVMAtomicCmpXchg) {
        name = "cas.b";
        narrowest = arch >= ARCH_ORDERINGS ? 16 : 32;
        widest = widest_exchange;
    } else if (atomic->operation == RMW(FAdd)) {
        return float_addition(unit, atomic->type);
    } else if (atomic->operation < ARRAY_SIZE(on_integers)) {
        name = on_integers[atomic->operation];
        if (atomic->operation == RMW(Xchg))
            widest = widest_exchange;
        if (atomic->operation == RMW(UIncWrap) || atomic->operation == RMW(UDecWrap))
            widest = 32;
    }
    if (!name || bits < narrowest || bits > widest)
        return NULL;
    return arena_printf(unit->arena, "%s%u", name, bits);
}

bool ptx_has_atomic(Unit *unit, const Atomic *atomic) {
    return operation_name(unit, atomic);
}

Value emit_ptx_fence(Unit *unit, LLVMAtomicOrdering ordering, Scope scope) {
    const char *text =
        arena_printf(unit->arena, "fence.%s%s;",
                     ordering == LLVMAtomicOrderingSequentiallyConsistent ? "sc" : "acq_rel",
                     scope_suffix(unit, scope));

    if (scope == SCOPE_THREAD)
        text = ""; /* only the compiler has to keep the order */
    else if (unit->arch.number < ARCH_ORDERINGS)
        text = scope == SCOPE_BLOCK    ? "membar.cta;"
               : scope == SCOPE_SYSTEM ? "membar.sys;"
                                       : "membar.gl;";
    return emit_ptx(unit, PTX_ORDERED, text, LLVMVoidTypeInContext(unit->context), NULL, 0);
}

/* An address in shared memory has 32 bits, however wide the module's pointers are. */
static Value address_operand(Unit *unit, Value pointer) {
    if (space_of(pointer) == SPACE_SHARED || space_of(pointer) == SPACE_CLUSTER)
        return emit_cast(unit, LLVMPtrToInt, pointer, integer_type(unit, 32));
    return pointer;
}

static Value emit_narrow(Unit *unit, const Atomic *atomic, const char *instruction) {
    unsigned bits = MAX(type_bits(unit, atomic->type), 16), count = 0;
    Value operands[3];

    operands[count++] = address_operand(unit, atomic->pointer);
    if (atomic->expected)
        operands[count++] = emit_bits_of(unit, atomic->expected);
    if (atomic->value)
        operands[count++] = emit_resize(unit, emit_bits_of(unit, atomic->value), bits, false);

    if (atomic->opcode == LLVMStore)
        return emit_ptx(unit, PTX_ORDERED, arena_printf(unit->arena, "%s [$0], $1;", instruction),
                        LLVMVoidTypeInContext(unit->context), operands, count);

    const char *text = arena_printf(unit->arena, "%s $0, [$1]%s%s;", instruction,
                                    count > 1 ? ", $2" : "", count > 2 ? ", $3" : "");

    return emit_ptx(unit, PTX_ORDERED, text, integer_type(unit, bits), operands, count);
}

/* Inline PTX passes 128 bits as two halves, which the text joins in x and y. */
static const char *wide_text(Unit *unit, const Atomic *atomic, const char *instruction) {
    const char *before = "", *operands = "x, [$2]", *after = " mov.b128 {$0, $1}, x;";

    if (atomic->opcode == LLVMStore) {
        before = " mov.b128 x, {$1, $2};";
        operands = "[$0], x";
        after = "";
    } else if (atomic->opcode == LLVMAtomicRMW) {
        before = " mov.b128 x, {$3, $4};";
        operands = "x, [$2], x";
    } else if (atomic->opcode == LLVMAtomicCmpXchg) {
        before = " mov.b128 x, {$3, $4}; mov.b128 y, {$5, $6};";
        operands = "x, [$2], x, y";
    }
    return arena_printf(unit->arena, "{ .reg .b128 x, y;%s %s %s;%s }", before, instruction,
                        operands, after);
}

static Value emit_wide(Unit *unit, const Atomic *atomic, const char *instruction) {
    Value values[] = {atomic->expected, atomic->value};
    Value operands[5] = {address_operand(unit, atomic->pointer)};
    unsigned count = 1;

    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        if (!values[i])
            continue;

        Value bits = emit_bits_of(unit, values[i]);

        operands[count++] = emit_resize(unit, bits, 64, false);
        operands[count++] = emit_resize(unit, emit_lshr_by(unit, bits, 64), 64, false);
    }

    const char *text = wide_text(unit, atomic, instruction);
    Type halves[] = {integer_type(unit, 64), integer_type(unit, 64)};

    if (atomic->opcode == LLVMStore)
        return emit_ptx(unit, PTX_ORDERED, text, LLVMVoidTypeInContext(unit->context), operands,
                        count);

    Value old = emit_ptx(unit, PTX_ORDERED, text,
                         LLVMStructTypeInContext(unit->context, halves, 2, false), operands, count);
    Value low = emit_resize(unit, emit_member(unit, old, 0), 128, false);
    Value high = emit_resize(unit, emit_member(unit, old, 1), 128, false);

    return emit_or(unit, low, emit_shl_by(unit, high, 64));
}

Value emit_ptx_atomic(Unit *unit, const Atomic *atomic) {
    LLVMAtomicOrdering ordering = atomic->ordering;
    bool seq_cst = ordering == LLVMAtomicOrderingSequentiallyConsistent;
    bool both = seq_cst || ordering == LLVMAtomicOrderingAcquireRelease;
    bool by_membar = unit->arch.number < ARCH_ORDERINGS;
    const char *instruction =
        arena_printf(unit->arena, "%s%s%s.%s",
                     atomic->opcode == LLVMLoad    ? "ld"
                     : atomic->opcode == LLVMStore ? "st"
                                                   : "atom",
                     qualifiers(unit, atomic), space_suffix(space_of(atomic->pointer)),
                     operation_name(unit, atomic));

    if (seq_cst || (by_membar && (both || ordering == LLVMAtomicOrderingRelease)))
        emit_ptx_fence(unit, ordering, atomic->scope);

    Value old = type_bits(unit, atomic->type) > 64 ? emit_wide(unit, atomic, instruction)
                                                   : emit_narrow(unit, atomic, instruction);

    if (atomic->opcode == LLVMStore)
        return NULL;
    if (by_membar && (both || ordering == LLVMAtomicOrderingAcquire))
        emit_ptx_fence(unit, ordering, atomic->scope);
    return emit_from_bits(unit, old, atomic->type);
}
