/*
 * A GPU has no rounding mode to set and no exception flags to read, so a constrained intrinsic is
 * its ordinary operation. Its rounding argument only states what the mode is; it sets nothing.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"

#define PREFIX "llvm.experimental.constrained."

static const struct {
    const char *name;
    LLVMOpcode opcode;
} instructions[] = {
    {"fadd.", LLVMFAdd},     {"fsub.", LLVMFSub},     {"fmul.", LLVMFMul},
    {"fdiv.", LLVMFDiv},     {"frem.", LLVMFRem},     {"fptrunc.", LLVMFPTrunc},
    {"fpext.", LLVMFPExt},   {"fptosi.", LLVMFPToSI}, {"fptoui.", LLVMFPToUI},
    {"sitofp.", LLVMSIToFP}, {"uitofp.", LLVMUIToFP},
};

/* In the order of LLVMRealPredicate. */
static const char *const predicates[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                         "uno",   "ueq", "ugt", "uge", "ult", "ule", "une", NULL};

static Value compare(Unit *unit, Value call, Value x, Value y) {
    return emit_fcmp(unit, x, name_index(predicates, metadata_text(unit, LLVMGetOperand(call, 2))),
                     y);
}

Value expand_constrained(Unit *unit, Value call) {
    const char *name = startswith(value_name(LLVMGetCalledValue(call)), PREFIX);
    Value operands[MAX_RULE_OPERANDS] = {0};
    unsigned count = 0;

    if (!name)
        return NULL;
    for (; count < MAX_RULE_OPERANDS; count++) {
        operands[count] = LLVMGetOperand(call, count);
        if (type_is(LLVMTypeOf(operands[count]), LLVMMetadataTypeKind))
            break;
    }

    LLVMPositionBuilderBefore(unit->builder, call);
    if (startswith(name, "fcmp"))
        return compare(unit, call, operands[0], operands[1]);
    for (size_t i = 0; i < ARRAY_SIZE(instructions); i++)
        if (startswith(name, instructions[i].name))
            return count == 2
                       ? LLVMBuildBinOp(unit->builder, instructions[i].opcode, operands[0],
                                        operands[1], "")
                       : emit_cast(unit, instructions[i].opcode, operands[0], LLVMTypeOf(call));

    /* The ordinary intrinsics have the same names and types, but for powi's exponent. */
    name = arena_printf(unit->arena, "llvm.%s%s", name, startswith(name, "powi.") ? ".i32" : "");
    return emit_call(unit, name, LLVMTypeOf(call), operands, count);
}
