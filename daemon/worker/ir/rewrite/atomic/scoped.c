/*
 * The intrinsics behind atomicAdd_block(), atomicCAS_system() and their kin take generic pointers.
 * As inline PTX they would stay generic, and ptxas would test for the space at run time. So where
 * the space is known, they become the instructions that mean the same.
 */

#include "daemon/worker/ir/rewrite/atomic/atomic.h"

#define PREFIX "llvm.nvvm.atomic."

/* The minimum and maximum are signed, as in LLVM's back end. */
static const struct {
    const char *name;
    LLVMAtomicRMWBinOp operation;
} updates[] = {
    {"add.gen.i.", LLVMAtomicRMWBinOpAdd},      {"add.gen.f.", LLVMAtomicRMWBinOpFAdd},
    {"exch.gen.i.", LLVMAtomicRMWBinOpXchg},    {"and.gen.i.", LLVMAtomicRMWBinOpAnd},
    {"or.gen.i.", LLVMAtomicRMWBinOpOr},        {"xor.gen.i.", LLVMAtomicRMWBinOpXor},
    {"max.gen.i.", LLVMAtomicRMWBinOpMax},      {"min.gen.i.", LLVMAtomicRMWBinOpMin},
    {"inc.gen.i.", LLVMAtomicRMWBinOpUIncWrap}, {"dec.gen.i.", LLVMAtomicRMWBinOpUDecWrap},
};

static Value emit_instruction(Unit *unit, Value call, const char *name) {
    const LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
    unsigned scope = scope_id(unit, strstr(name, ".cta.") ? SCOPE_BLOCK : SCOPE_SYSTEM);
    Value pointer = LLVMGetOperand(call, 0), value = LLVMGetOperand(call, 1);

    if (startswith(name, "cas.gen.i."))
        return emit_member(unit,
                           LLVMBuildAtomicCmpXchgSyncScope(unit->builder, pointer, value,
                                                           LLVMGetOperand(call, 2), relaxed,
                                                           relaxed, scope),
                           0);
    for (size_t i = 0; i < ARRAY_SIZE(updates); i++)
        if (startswith(name, updates[i].name))
            return LLVMBuildAtomicRMWSyncScope(unit->builder, updates[i].operation, pointer, value,
                                               relaxed, scope);
    return NULL;
}

bool spell_out_scoped_atomics(Unit *unit) {
    bool changed = false;

    function_foreach (intrinsic, unit->module) {
        const char *name = startswith(value_name(intrinsic), PREFIX);

        if (!name || !LLVMGetIntrinsicID(intrinsic))
            continue;
        use_foreach (use, intrinsic) {
            Value call = LLVMGetUser(use);
            unsigned bits = type_bits(unit, LLVMTypeOf(call));

            if ((bits != 32 && bits != 64) || infer_space(LLVMGetOperand(call, 0)) == SPACE_GENERIC)
                continue;
            LLVMPositionBuilderBefore(unit->builder, call);

            Value result = emit_instruction(unit, call, name);

            if (result)
                replace_instruction(call, result);
            changed |= result != NULL;
        }
    }
    return changed;
}
