/* A constant expression that computes outside the core becomes instructions, which rules see. */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

static bool is_composite(Value value) {
    return LLVMIsAConstantStruct(value) || LLVMIsAConstantArray(value) ||
           LLVMIsAConstantVector(value);
}

static bool leaves_core(Unit *unit, Value value) {
    bool computes = LLVMIsAConstantExpr(value);

    if (!computes && !is_composite(value))
        return false;
    if (computes && involves_parts(unit, value))
        return true;
    if (computes && LLVMGetConstOpcode(value) == LLVMGetElementPtr &&
        !has_core_layout(LLVMGetGEPSourceElementType(value)))
        return true;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (leaves_core(unit, LLVMGetOperand(value, i)))
            return true;
    return false;
}

/* NULL for a shuffle, whose mask LLVM-C does not tell. */
static Value emit_like(Unit *unit, Value constant, Value *operands, unsigned count) {
    LLVMOpcode opcode = LLVMGetConstOpcode(constant);

    switch (opcode) {
    case LLVMGetElementPtr:
        return LLVMBuildGEPWithNoWrapFlags(unit->builder, LLVMGetGEPSourceElementType(constant),
                                           operands[0], operands + 1, count - 1, "",
                                           LLVMGEPGetNoWrapFlags(constant));
    case LLVMExtractElement:
        return LLVMBuildExtractElement(unit->builder, operands[0], operands[1], "");
    case LLVMInsertElement:
        return LLVMBuildInsertElement(unit->builder, operands[0], operands[1], operands[2], "");
    case LLVMShuffleVector:
        return NULL;
    default:
        return count == 1 ? emit_cast(unit, opcode, operands[0], LLVMTypeOf(constant))
                          : LLVMBuildBinOp(unit->builder, opcode, operands[0], operands[1], "");
    }
}

static Value unfold(Unit *unit, Value constant) {
    if (!leaves_core(unit, constant))
        return constant;

    unsigned count = LLVMGetNumOperands(constant);
    Value *operands = arena_new(unit->arena, Value, count);

    for (unsigned i = 0; i < count; i++)
        operands[i] = unfold(unit, LLVMGetOperand(constant, i));
    if (is_composite(constant))
        return emit_compose(unit, LLVMTypeOf(constant), operands);

    /* The builder would fold constants again, so it is shown a stand-in for one. */
    Value first = operands[0];
    Value stand_in = operands[0] = LLVMBuildFreeze(unit->builder, first, "");
    Value instruction = emit_like(unit, constant, operands, count);

    replace_instruction(stand_in, first);
    return instruction ?: constant;
}

/* A block with several edges to a phi must give it the same value on each. */
static void unfold_incoming(Unit *unit, Value phi, unsigned edge) {
    LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, edge);

    LLVMPositionBuilderBefore(unit->builder, LLVMGetBasicBlockTerminator(from));

    Value value = unfold(unit, LLVMGetOperand(phi, edge));

    for (; edge < LLVMCountIncoming(phi); edge++)
        if (LLVMGetIncomingBlock(phi, edge) == from)
            LLVMSetOperand(phi, edge, value);
}

void unfold_constants(Unit *unit, Value function) {
    instruction_foreach (instruction, function) {
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            if (!leaves_core(unit, LLVMGetOperand(instruction, i)))
                continue;
            LLVMPositionBuilderBefore(unit->builder, instruction);
            if (LLVMIsAPHINode(instruction))
                unfold_incoming(unit, instruction, i);
            else
                LLVMSetOperand(instruction, i, unfold(unit, LLVMGetOperand(instruction, i)));
        }
    }
}
