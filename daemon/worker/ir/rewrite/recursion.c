/*
 * What libNVVM needs to be told of cycles. Its inliner may never finish on functions that call each
 * other, such as Zig's panic handler, which formats its message with code that can panic: those are
 * marked noinline. And LLVM 7 deletes a call that writes nothing, even one that never returns, like
 * Rust's `loop {}`: a function that may loop or recur for ever gets a side effect.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static bool keep_out_of_line(Unit *unit, Value function) {
    if (has_attribute(function, "alwaysinline") || has_attribute(function, "noinline"))
        return false;
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, new_attribute(unit, "noinline"));
    return true;
}

static bool keep_if_endless(Unit *unit, const Graph *calls, Value function) {
    if (is_kernel(function) || has_attribute(function, "mustprogress") ||
        has_attribute(function, "willreturn") ||
        !(graph_on_cycle(calls, function) || has_loop(unit, function)))
        return false;
    position_at_start(unit, function);
    emit_call(unit, "llvm.sideeffect", LLVMVoidTypeInContext(unit->context), NULL, 0);
    return true;
}

int rewrite_recursion(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Graph calls = call_graph(unit);
    bool changed = false;

    function_foreach (function, unit->module) {
        if (graph_on_cycle_with_others(&calls, function))
            changed |= keep_out_of_line(unit, function);
        if (is_old_reader(unit))
            changed |= keep_if_endless(unit, &calls, function);
    }
    return changed;
}
