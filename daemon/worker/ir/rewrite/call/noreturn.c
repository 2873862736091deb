/*
 * When LLVM 7's libNVVM finds out by itself that a function never returns, it can crash on the dead
 * code after a call. Which ones it will find is known only after its optimiser. So each candidate
 * that stays a call gets a return that is never taken, and which only ptxas sees through.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static bool may_stop_here(Unit *unit, const Graph *calls, Value function) {
    if (has_attribute(function, "willreturn"))
        return false;
    block_foreach (block, function)
        if (LLVMIsAUnreachableInst(LLVMGetBasicBlockTerminator(block)))
            return true;
    return has_attribute(function, "noreturn") || graph_on_cycle(calls, function) ||
           has_loop(unit, function);
}

/* Outside the entry block they would be dynamic. */
static void take_allocas(Unit *unit, LLVMBasicBlockRef from) {
    chain_foreach (Value, each, LLVMGetFirstInstruction(from), LLVMGetNextInstruction)
        if (LLVMIsAAllocaInst(each) && LLVMIsAConstantInt(LLVMGetOperand(each, 0))) {
            LLVMInstructionRemoveFromParent(each);
            LLVMInsertIntoBuilder(unit->builder, each);
        }
}

static void add_return(Unit *unit, Value function) {
    Type result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
    LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(function);

    LLVMPositionBuilderAtEnd(unit->builder, LLVMInsertBasicBlockInContext(unit->context, body, ""));
    LLVMSetCurrentDebugLocation2(unit->builder, NULL);
    take_allocas(unit, body);

    LLVMBasicBlockRef never = emit_block(unit);
    Value is_taken = emit_is_nonzero(unit, emit_opaque(unit, number32(unit, 0)));

    LLVMBuildCondBr(unit->builder, is_taken, never, body);
    LLVMPositionBuilderAtEnd(unit->builder, never);
    emit_return(unit, type_is(result, LLVMVoidTypeKind) ? NULL : LLVMGetUndef(result));
}

static bool stays_a_call_that_returns(Value function) {
    return !LLVMIsDeclaration(function) && !is_kernel(function) &&
           has_attribute(function, "noinline") && !has_attribute(function, "noreturn");
}

int rewrite_missing_returns(Unit *unit) {
    if (!is_old_reader(unit))
        return 0;

    Graph calls = call_graph(unit);
    Map may_stop = {0};
    bool changed = false;

    function_foreach (function, unit->module)
        if (may_stop_here(unit, &calls, function))
            graph_reach(&calls, function, BACKWARD, &may_stop);
    function_foreach (function, unit->module)
        if (set_has(&may_stop, function) && stays_a_call_that_returns(function)) {
            add_return(unit, function);
            changed = true;
        }
    return changed;
}
