/* What each read-modify-write computes, for those that PTX has no instruction for. */

#include "daemon/worker/ir/rewrite/atomic/atomic.h"

static Value increment_with_wrap(Unit *unit, Value old, Value limit) {
    Value next = emit_add(unit, old, number_like(old, 1));

    return emit_select(unit, emit_icmp(unit, old, LLVMIntUGE, limit), number_like(old, 0), next);
}

/* Zero wraps to the largest number, so one comparison covers both ends. */
static Value decrement_with_wrap(Unit *unit, Value old, Value limit) {
    return emit_extreme(unit, emit_sub(unit, old, number_like(old, 1)), LLVMIntULT, limit);
}

static Value subtract_or(Unit *unit, Value old, Value value, Value otherwise) {
    Value fits = emit_icmp(unit, old, LLVMIntUGE, value);

    return emit_select(unit, fits, emit_sub(unit, old, value), otherwise);
}

Value emit_atomic_update(Unit *unit, const Atomic *atomic, Value old) {
    Value value = atomic->value;

    if (atomic->expected)
        return emit_select(unit, emit_icmp(unit, old, LLVMIntEQ, atomic->expected), value, old);

    switch (atomic->operation) {
    case LLVMAtomicRMWBinOpXchg:
        break;
    case LLVMAtomicRMWBinOpAdd:
        return emit_add(unit, old, value);
    case LLVMAtomicRMWBinOpSub:
        return emit_sub(unit, old, value);
    case LLVMAtomicRMWBinOpAnd:
        return emit_and(unit, old, value);
    case LLVMAtomicRMWBinOpNand:
        return emit_not(unit, emit_and(unit, old, value));
    case LLVMAtomicRMWBinOpOr:
        return emit_or(unit, old, value);
    case LLVMAtomicRMWBinOpXor:
        return emit_xor(unit, old, value);
    case LLVMAtomicRMWBinOpMax:
        return emit_extreme(unit, old, LLVMIntSGT, value);
    case LLVMAtomicRMWBinOpMin:
        return emit_extreme(unit, old, LLVMIntSLT, value);
    case LLVMAtomicRMWBinOpUMax:
        return emit_extreme(unit, old, LLVMIntUGT, value);
    case LLVMAtomicRMWBinOpUMin:
        return emit_extreme(unit, old, LLVMIntULT, value);
    case LLVMAtomicRMWBinOpUIncWrap:
        return increment_with_wrap(unit, old, value);
    case LLVMAtomicRMWBinOpUDecWrap:
        return decrement_with_wrap(unit, old, value);
    case LLVMAtomicRMWBinOpUSubCond:
        return subtract_or(unit, old, value, old);
    case LLVMAtomicRMWBinOpUSubSat:
        return subtract_or(unit, old, value, number_like(old, 0));
    case LLVMAtomicRMWBinOpFAdd:
        return LLVMBuildFAdd(unit->builder, old, value, "");
    case LLVMAtomicRMWBinOpFSub:
        return LLVMBuildFSub(unit->builder, old, value, "");
    case LLVMAtomicRMWBinOpFMax:
        return emit_intrinsic(unit, "maxnum", VALUES(old, value));
    case LLVMAtomicRMWBinOpFMin:
        return emit_intrinsic(unit, "minnum", VALUES(old, value));
    case LLVMAtomicRMWBinOpFMaximum:
        return emit_intrinsic(unit, "maximum", VALUES(old, value));
    case LLVMAtomicRMWBinOpFMinimum:
        return emit_intrinsic(unit, "minimum", VALUES(old, value));
    }
    return value;
}
