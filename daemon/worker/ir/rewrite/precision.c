#include "daemon/worker/ir/rewrite/precision.h"

#include "daemon/worker/ir/emit.h"

static bool calls(Value instruction, const char *prefix) {
    return LLVMIsACallInst(instruction) &&
           startswith(value_name(LLVMGetCalledValue(instruction)), prefix);
}

/* The constant string that a pointer leads to, past any casts. Empty if there is none. */
static Bytes string_at(Value pointer) {
    while ((LLVMIsAConstantExpr(pointer) || LLVMIsAInstruction(pointer)) &&
           !LLVMIsAPHINode(pointer) && LLVMGetNumOperands(pointer) > 0)
        pointer = LLVMGetOperand(pointer, 0);

    Value text = LLVMIsAGlobalVariable(pointer) ? LLVMGetInitializer(pointer) : NULL;
    size_t size = 0;
    const char *data = text && LLVMIsAConstantDataArray(text) && LLVMIsConstantString(text)
                           ? LLVMGetAsString(text, &size)
                           : "";

    return BYTES(data, strnlen(data, size));
}

/* LLVM answers the rest: __CUDA_ARCH, and __CUDA_FTZ from the module's flag. */
static void answer_question(Value call, Precision precision) {
    Bytes question = string_at(LLVMGetOperand(call, 0));

    if (bytes_equal(question, bytes_of_string("__CUDA_PREC_SQRT")))
        replace_instruction(call, number_like(call, precision.precise_sqrt));
    else if (bytes_equal(question, bytes_of_string("__CUDA_PREC_DIV")))
        replace_instruction(call, number_like(call, precision.precise_division));
    else if (bytes_equal(question, bytes_of_string("__CUDA_FTZ")) && precision.flush_denormals)
        replace_instruction(call, number_like(call, true));
}

/* LLVM-C can only add flags, so a product that must not be fused is made anew. */
static void unfuse(Unit *unit, Value instruction) {
    LLVMPositionBuilderBefore(unit->builder, instruction);

    Value result = LLVMBuildFMul(unit->builder, LLVMGetOperand(instruction, 0),
                                 LLVMGetOperand(instruction, 1), "");

    if (LLVMIsAInstruction(result))
        LLVMSetFastMathFlags(result,
                             LLVMGetFastMathFlags(instruction) & ~LLVMFastMathAllowContract);
    if (LLVMIsACallInst(instruction))
        result = LLVMBuildFAdd(unit->builder, result, LLVMGetOperand(instruction, 2), "");
    replace_instruction(instruction, result);
}

void precision_allow_fusing(Value function) {
    instruction_foreach (instruction, function) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

        if (opcode == LLVMFMul || opcode == LLVMFAdd || opcode == LLVMFSub)
            LLVMSetFastMathFlags(instruction,
                                 LLVMGetFastMathFlags(instruction) | LLVMFastMathAllowContract);
    }
}

void precision_before_optimising(Unit *unit, Precision precision) {
    function_foreach (function, unit->module) {
        if (precision.flush_denormals && !LLVMIsDeclaration(function))
            LLVMAddTargetDependentFunctionAttr(function, "denormal-fp-math-f32",
                                               "preserve-sign,preserve-sign");

        instruction_foreach (instruction, function) {
            LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

            if (!precision.fuse && (opcode == LLVMFMul || calls(instruction, "llvm.fmuladd.")))
                unfuse(unit, instruction);
            else if ((calls(instruction, "__nvvm_reflect") ||
                      calls(instruction, "llvm.nvvm.reflect")) &&
                     width_of(instruction))
                answer_question(instruction, precision);
        }
    }
}

static void approximate(Unit *unit, Value instruction, Precision precision) {
    LLVMFastMathFlags flags = LLVMGetFastMathFlags(instruction);

    if (!precision.precise_sqrt &&
        (calls(instruction, "llvm.sqrt.") || calls(instruction, "llvm.nvvm.sqrt.f"))) {
        LLVMSetFastMathFlags(instruction, flags | LLVMFastMathApproxFunc);
    } else if (!precision.precise_division && LLVMGetInstructionOpcode(instruction) == LLVMFDiv &&
               !(flags & LLVMFastMathApproxFunc)) {
        const char *intrinsic =
            precision.flush_denormals ? "llvm.nvvm.div.full.ftz" : "llvm.nvvm.div.full";

        LLVMPositionBuilderBefore(unit->builder, instruction);
        replace_instruction(instruction, emit_call(unit, intrinsic, LLVMTypeOf(instruction),
                                                   VALUES(LLVMGetOperand(instruction, 0),
                                                          LLVMGetOperand(instruction, 1))));
    }
}

void precision_after_optimising(Unit *unit, Precision precision) {
    function_foreach (function, unit->module)
        instruction_foreach (instruction, function)
            if (type_is(LLVMTypeOf(instruction), LLVMFloatTypeKind) &&
                LLVMCanValueUseFastMathFlags(instruction))
                approximate(unit, instruction, precision);
}
