/*
 * noalias holds for one call, and an alias scope for one run of its declaration. LLVM 7 takes both
 * for promises about all rounds of a loop that it inlines the function into (llvm#39282). So they
 * are dropped wherever that could happen.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/symbols.h"

static void drop_scopes(Unit *unit, Value function) {
    unsigned scope = metadata_kind(unit, "alias.scope"), noalias = metadata_kind(unit, "noalias");

    instruction_foreach (instruction, function) {
        LLVMSetMetadata(instruction, scope, NULL);
        LLVMSetMetadata(instruction, noalias, NULL);
    }
}

static bool drop_attributes(Value function) {
    bool changed = false;

    for (unsigned index = 1; index <= LLVMCountParams(function); index++) {
        changed |= attribute_at(function, index, "noalias") != NULL;
        remove_attribute(function, index, "noalias");
    }
    return changed;
}

/* Adds what the function's loops call to `repeated`, and sees to the scopes that they declare. */
static void examine_loops(Unit *unit, const Graph *calls, Value function, Map *repeated) {
    Graph flow = control_flow_graph(unit, function);
    bool declares_scope = false;

    instruction_foreach (call, function) {
        if (!LLVMIsACallInst(call) || !graph_on_cycle(&flow, LLVMGetInstructionParent(call)))
            continue;
        graph_reach(calls, LLVMGetCalledValue(call), FORWARD, repeated);
        declares_scope |=
            streq(value_name(LLVMGetCalledValue(call)), "llvm.experimental.noalias.scope.decl");
    }
    if (declares_scope)
        drop_scopes(unit, function);
}

static bool has_unknown_callers(const Unit *unit, Value function) {
    return !is_kernel(function) &&
           (is_address_taken(function) || (unit->job->spec.lto && !is_internal(function)));
}

int rewrite_noalias(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Graph calls = call_graph(unit);
    Map repeated = {0};
    bool changed = false;

    function_foreach (function, unit->module) {
        examine_loops(unit, &calls, function, &repeated);
        if (graph_on_cycle(&calls, function) || has_unknown_callers(unit, function))
            graph_reach(&calls, function, FORWARD, &repeated);
    }
    function_foreach (function, unit->module) {
        if (!set_has(&repeated, function) || LLVMIsDeclaration(function) ||
            has_attribute(function, "noinline"))
            continue;
        /* Neither reader is given the declarations of scopes. */
        drop_scopes(unit, function);
        changed |= is_old_reader(unit) && drop_attributes(function);
    }
    return changed;
}
