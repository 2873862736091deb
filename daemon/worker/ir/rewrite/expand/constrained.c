/*
 * A GPU has no rounding mode to set and no exception flags to read, so a constrained intrinsic is
 * its ordinary operation, never fused. But each instruction can name its rounding, so one that
 * states a direction gets it.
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

Rounding rounding_of(Unit *unit, Value call) {
    static const char *const modes[] = {"round.tonearest", "round.towardzero",    "round.downward",
                                        "round.upward",    "round.tonearestaway", NULL};

    for (unsigned i = 1; i < LLVMGetNumArgOperands(call); i++) {
        Value operand = LLVMGetOperand(call, i);
        int mode = type_is(LLVMTypeOf(operand), LLVMMetadataTypeKind)
                       ? name_index(modes, metadata_text(unit, operand))
                       : -1;

        if (mode >= 0)
            return mode;
    }
    return ROUND_NEAREST;
}

/* The functions of the maths library promise no direction, and a remainder is exact. */
static bool depends_on_rounding(const char *name) {
    return matches(
        "@(fadd|fsub|fmul|fdiv|fma|fmuladd|sqrt|fptrunc|[su]itofp|?(l|ll)rint|nearbyint).*", name);
}

Value expand_constrained(Unit *unit, Value call) {
    const char *name = startswith(value_name(LLVMGetCalledValue(call)), PREFIX);
    Value operands[MAX_RULE_OPERANDS] = {0};
    unsigned count = 0;

    if (!name || (rounding_of(unit, call) != ROUND_NEAREST && depends_on_rounding(name)))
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

int check_constrained(Unit *unit) {
    function_foreach (function, unit->module)
        if (startswith(value_name(function), PREFIX) && LLVMGetFirstUse(function))
            return unit_fail(unit, LLVMGetUser(LLVMGetFirstUse(function)),
                             "a GPU cannot compute %s with this rounding mode",
                             value_name(function));
    return 0;
}
