/* Back ends look for the space that a generic address is in. A move stops them where they err. */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"

/*
 * libNVVM's search for address spaces does not end in a function with a loop over a pointer and a
 * cast of one that a load or a call gave. Most others may become that after inlining.
 */
static bool may_stall_inference(Unit *unit, Value cast) {
    if (unit->backend != BACKEND_NVVM || !core_has(unit, cast) || space_of(cast) != SPACE_GENERIC)
        return false;

    Value pointer = LLVMGetOperand(cast, 0), object = underlying_object(pointer);

    return !is_kernel_argument(object) && !is_hidden(object) && !LLVMIsAConstant(object) &&
           LLVMTypeOf(object) == LLVMTypeOf(pointer);
}

/* An optimiser gives a function that only reads a variable the memory that this was copied from. */
static bool counts_on_local(Unit *unit, Value cast) {
    Value object = underlying_object(LLVMGetOperand(cast, 0));

    return core_has(unit, cast) && space_of(cast) == SPACE_LOCAL && !LLVMIsAAllocaInst(object) &&
           !is_hidden(object);
}

/* A step from a choice may be taken from each option, and chosen before the next step. */
static bool stays_in_space(Value address, Value object) {
    bool is_chosen = LLVMIsASelectInst(object) || LLVMIsAPHINode(object);

    use_foreach (use, address) {
        Value user = LLVMGetUser(use);

        if (!LLVMIsALoadInst(user) && (!LLVMIsAGetElementPtrInst(user) || is_chosen) &&
            !(LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != address))
            return false;
    }
    return true;
}

static bool may_step_back(const Unit *unit, Value gep) {
    uint64_t offset = 0;
    Type type = NULL;

    for (int i = 1; i < LLVMGetNumOperands(gep); i++)
        if (!gep_step(unit, gep, i, &type, &offset))
            return true;
    return (int64_t)offset < 0;
}

/*
 * LLVM's back end computes a generic address in the space of its base. It fails on null, which has
 * every space. And in 32 bits, a step to below the space's start does not come back.
 */
static bool may_leave_space(Unit *unit, Value gep) {
    Value base = LLVMGetOperand(gep, 0), object = underlying_object(base);

    if (unit->backend != BACKEND_LLVM || LLVMTypeOf(base) != pointer_type(unit, SPACE_GENERIC))
        return false;
    return LLVMIsNull(base) || (layout_is_short(unit->module) && !LLVMIsInBounds(gep) &&
                                !is_hidden(object) && !is_kernel_argument(object) &&
                                may_step_back(unit, gep) && !stays_in_space(gep, object));
}

static Value hide_pointer(Unit *unit, const Operation *op) {
    return emit_hiding_operand(unit, op->instruction, 0);
}

const Rule space_rules[] = {
    {NULL, hide_pointer, RULE_CORE, .opcode = LLVMAddrSpaceCast, .applies = may_stall_inference},
    {NULL, hide_pointer, RULE_ALWAYS, .opcode = LLVMAddrSpaceCast, .applies = counts_on_local},
    {NULL, hide_pointer, RULE_CORE, .opcode = LLVMGetElementPtr, .applies = may_leave_space},
    {0},
};
