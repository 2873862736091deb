/*
 * Neither back end has indirectbr, which comes of C's computed goto and Zig's labelled switch. So a
 * block's address becomes its number in the function, counted from 1, and the branch a switch.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

typedef struct Labels {
    Unit *unit;
    Type integer;
    Map numbers;
    size_t count;
} Labels;

static Value address_of(LLVMBasicBlockRef block) {
    use_foreach (use, LLVMBasicBlockAsValue(block))
        if (LLVMIsABlockAddress(LLVMGetUser(use)))
            return LLVMGetUser(use);
    return NULL;
}

/* Phis have an entry for each edge, so a repeated target stays, under a number that no block has.
 */
static void replace_branch(Labels *labels, Value branch) {
    Unit *unit = labels->unit;
    unsigned count = LLVMGetNumSuccessors(branch);
    Map seen = {0};

    LLVMPositionBuilderBefore(unit->builder, branch);

    Value number = LLVMBuildPtrToInt(unit->builder, LLVMGetOperand(branch, 0), labels->integer, "");
    Value choice = count
                       ? LLVMBuildSwitch(unit->builder, number, LLVMGetSuccessor(branch, 0), count)
                       : LLVMBuildUnreachable(unit->builder);

    for (unsigned i = 1; i < count; i++) {
        LLVMBasicBlockRef target = LLVMGetSuccessor(branch, i);
        size_t label = set_add(unit->arena, &seen, target)
                           ? map_get(&labels->numbers, target).number
                           : labels->count + i;

        LLVMAddCase(choice, LLVMConstInt(labels->integer, label, false), target);
    }
    LLVMInstructionEraseFromParent(branch);
}

static bool rewrite_function(Unit *unit, Value function) {
    Labels labels = {.unit = unit, .integer = LLVMInt64TypeInContext(unit->context)};
    bool changed = false;

    block_foreach (block, function) {
        Value address = address_of(block);

        map_slot(unit->arena, &labels.numbers, block)->number = ++labels.count;
        if (!address)
            continue;
        LLVMReplaceAllUsesWith(address,
                               LLVMConstIntToPtr(LLVMConstInt(labels.integer, labels.count, false),
                                                 LLVMTypeOf(address)));
        changed = true;
    }
    block_foreach (block, function) {
        Value branch = LLVMIsAIndirectBrInst(LLVMGetBasicBlockTerminator(block));

        if (branch)
            replace_branch(&labels, branch);
        changed |= branch != NULL;
    }
    return changed;
}

int rewrite_computed_gotos(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module)
        changed |= rewrite_function(unit, function);
    return changed;
}
