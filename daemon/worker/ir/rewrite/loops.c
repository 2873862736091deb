/*
 * libNVVM expects loops as a front end writes them, and unrolls them. In IR that has been through
 * an optimiser, that choice was already made, and making it again multiplies the code. So such
 * loops are marked: libNVVM leaves all of them, and ptxas those that are already unrolled.
 */

#include <llvm-c/DebugInfo.h>

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

#define UNROLL "llvm.loop.unroll."
#define MAX_UNROLL_COUNT 8

/* Optimisers move a loop's test to its end, and its variables into registers. */
static bool ends_optimised_loop(Value branch, const Map *earlier_blocks) {
    if (!LLVMIsABranchInst(branch) || !LLVMIsConditional(branch))
        return false;
    for (unsigned i = 0; i < 2; i++)
        if (set_has(earlier_blocks, LLVMGetSuccessor(branch, i)) &&
            LLVMIsAPHINode(LLVMGetFirstInstruction(LLVMGetSuccessor(branch, i))))
            return true;
    return false;
}

/* Only an unroller counts in steps of a power of two until it meets a limit exactly. */
static bool is_unrolled(Value branch) {
    Value test = LLVMIsAICmpInst(LLVMGetCondition(branch));

    if (!test || LLVMGetICmpPredicate(test) > LLVMIntNE)
        return false;

    Value next = LLVMIsABinaryOperator(LLVMGetOperand(test, 0));

    if (!next || LLVMGetInstructionOpcode(next) != LLVMAdd || width_of(next) > 64 ||
        !LLVMIsAPHINode(LLVMGetOperand(next, 0)) || !LLVMIsAConstantInt(LLVMGetOperand(next, 1)))
        return false;

    int64_t step = LLVMConstIntGetSExtValue(LLVMGetOperand(next, 1));

    for (int count = 2; count <= MAX_UNROLL_COUNT; count *= 2)
        if (step == count || step == -count)
            return true;
    return false;
}

/* NULL unless it is an address in an array on the stack. */
static Value stack_index(Value gep) {
    return LLVMIsAGetElementPtrInst(gep) && LLVMIsAAllocaInst(LLVMGetOperand(gep, 0))
               ? LLVMIsAInstruction(LLVMGetOperand(gep, LLVMGetNumOperands(gep) - 1))
               : NULL;
}

/* There, unrolling can turn the indexes into constants, and so the array into registers. */
static bool indexes_stack_in_loop(const Graph *flow, Value function) {
    instruction_foreach (gep, function)
        if (stack_index(gep) && graph_on_cycle(flow, LLVMGetInstructionParent(gep)))
            return true;
    return false;
}

/*
 * For a loop of one block over `ring[i % 4]`, the count that does so. Else 0. After a count that
 * libNVVM chooses by itself, ptxas unrolls once more.
 */
static unsigned ring_length(Value branch) {
    LLVMBasicBlockRef block = LLVMGetInstructionParent(branch);

    if (LLVMGetSuccessor(branch, 0) != block && LLVMGetSuccessor(branch, 1) != block)
        return 0;
    chain_foreach (Value, each, LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
        Value index = stack_index(each);

        if (index && LLVMIsAZExtInst(index))
            index = LLVMGetOperand(index, 0);
        for (unsigned length = 2; index && length <= MAX_UNROLL_COUNT; length *= 2)
            if (LLVMGetInstructionOpcode(index) == LLVMAnd &&
                LLVMGetOperand(index, 1) == number_like(index, length - 1) &&
                LLVMIsAPHINode(LLVMGetOperand(index, 0)))
                return length;
    }
    return 0;
}

/* A plain #pragma unroll that the optimiser left does not: it found the loop too large. */
static bool says_how_to_unroll(Unit *unit, Value property) {
    if (!property || !LLVMIsAMDNode(property) || !LLVMGetMDNodeNumOperands(property))
        return false;

    Bytes name = metadata_string(node_operands(unit->arena, property).items[0]);

    return bytes_start_with(name, UNROLL) && !bytes_start_with(name, UNROLL "enable");
}

/* A loop's node names itself, and then its properties. One that says how has the last word. */
static void add_property(Unit *unit, Value branch, const char *name, unsigned count) {
    unsigned kind = metadata_kind(unit, "llvm.loop");
    Value old = LLVMGetMetadata(branch, kind);
    Values properties = old ? node_operands(unit->arena, old) : (Values){0};
    ARRAY(LLVMMetadataRef) operands = {0};
    LLVMMetadataRef property[] = {LLVMMDStringInContext2(unit->context, name, strlen(name)),
                                  LLVMValueAsMetadata(number32(unit, count))};

    *array_push(unit->arena, &operands) = NULL;
    for (size_t i = 1; i < properties.count; i++) {
        if (says_how_to_unroll(unit, properties.items[i]))
            return;
        if (properties.items[i])
            *array_push(unit->arena, &operands) = LLVMValueAsMetadata(properties.items[i]);
    }
    *array_push(unit->arena, &operands) =
        LLVMMDNodeInContext2(unit->context, property, count ? 2 : 1);
    operands.items[0] = LLVMTemporaryMDNode(unit->context, NULL, 0);

    LLVMMetadataRef loop = LLVMMDNodeInContext2(unit->context, operands.items, operands.count);

    LLVMMetadataReplaceAllUsesWith(operands.items[0], loop);
    LLVMSetMetadata(branch, kind, LLVMMetadataAsValue(unit->context, loop));
}

static void mark_loops(Unit *unit, Value function) {
    Graph flow = control_flow_graph(unit, function);
    bool gains_from_unrolling = indexes_stack_in_loop(&flow, function);
    Map earlier_blocks = {0};

    block_foreach (block, function) {
        Value branch = LLVMGetBasicBlockTerminator(block);

        set_add(unit->arena, &earlier_blocks, block);
        if (!graph_on_cycle(&flow, block) || !ends_optimised_loop(branch, &earlier_blocks))
            continue;
        if (is_unrolled(branch))
            add_property(unit, branch, UNROLL "disable", 0);
        else if (!gains_from_unrolling)
            add_property(unit, branch, UNROLL "runtime.disable", 0);
        else if (ring_length(branch))
            add_property(unit, branch, UNROLL "count", ring_length(branch));
    }
}

/* These are only hints, so they count as no change. */
int rewrite_loops(Unit *unit) {
    function_foreach (function, unit->module)
        if (unit->backend == BACKEND_NVVM && !LLVMIsDeclaration(function))
            mark_loops(unit, function);
    return 0;
}
