/*
 * Local variables get storage types. And one that is allocated in a loop gets a size that the back
 * ends cannot know, since they give every alloca of a known size one place for the whole call.
 */

#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static void retype(Unit *unit, Value old) {
    Type type = storage_type(unit, LLVMGetAllocatedType(old), LLVMGetAlignment(old));

    if (type == LLVMGetAllocatedType(old) || space_of(old) != SPACE_GENERIC)
        return;
    LLVMPositionBuilderBefore(unit->builder, old);

    Value new = LLVMBuildArrayAlloca(unit->builder, type, LLVMGetOperand(old, 0), "");

    LLVMSetAlignment(new, LLVMGetAlignment(old));
    replace_instruction(old, new);
}

/* Otherwise one place does for all rounds, and the stack, which is small, need not grow. */
static bool may_outlive_its_round(Unit *unit, Value alloca) {
    Trace trace = {0};

    trace_address(unit, &trace, alloca);
    array_foreach (value, &trace.derived)
        if (LLVMIsAPHINode(*value) && function_of(*value) == function_of(alloca))
            return true;
    return trace.escapes.count;
}

static void hide_size(Unit *unit, Value alloca) {
    LLVMPositionBuilderBefore(unit->builder, alloca);

    Value count = emit_resize(unit, LLVMGetOperand(alloca, 0), 64, false);

    LLVMSetOperand(alloca, 0, emit_opaque(unit, count));
}

static bool rewrite_function(Unit *unit, Value function) {
    Graph flow = {0};
    bool changed = false;

    instruction_foreach (alloca, function) {
        if (!LLVMIsAAllocaInst(alloca))
            continue;

        LLVMBasicBlockRef block = LLVMGetInstructionParent(alloca);

        if (block != LLVMGetEntryBasicBlock(function) && !flow.arena)
            flow = control_flow_graph(unit, function);
        if (graph_on_cycle(&flow, block) && may_outlive_its_round(unit, alloca)) {
            hide_size(unit, alloca);
            changed = true;
        }
        /* No change: padding is lost only by copies, which text that can pass through lacks. */
        retype(unit, alloca);
    }
    return changed;
}

int rewrite_allocas(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module)
        changed |= rewrite_function(unit, function);
    return changed;
}
