/*
 * Hides a pointer that is chosen between a local variable and other memory, if it is written
 * through. With two of them in a function, libNVVM deletes their stores as if both went to
 * variables that nothing reads.
 */

#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static bool is_mixed(const Trace *variables, Value choice) {
    if (!(LLVMIsASelectInst(choice) || LLVMIsAPHINode(choice)) ||
        !type_is(LLVMTypeOf(choice), LLVMPointerTypeKind))
        return false;
    for (int i = LLVMIsASelectInst(choice) ? 1 : 0; i < LLVMGetNumOperands(choice); i++) {
        Value option = LLVMGetOperand(choice, i);

        if (!set_has(&variables->seen, option) && !LLVMIsNull(option) && !LLVMIsUndef(option))
            return true;
    }
    return false;
}

static void hide(Unit *unit, Value choice) {
    Value after = LLVMGetNextInstruction(choice);

    while (LLVMIsAPHINode(after))
        after = LLVMGetNextInstruction(after);
    LLVMPositionBuilderBefore(unit->builder, after);
    hide_address(unit, choice);
}

int rewrite_mixed_pointers(Unit *unit) {
    if (unit->backend != BACKEND_NVVM)
        return 0;

    Trace variables = trace_variables(unit);
    bool changed = false;

    array_foreach (value, &variables.derived) {
        Trace uses = {0};

        if (!is_mixed(&variables, *value))
            continue;
        trace_address(unit, &uses, *value);
        if (is_written(&uses)) {
            hide(unit, *value);
            changed = true;
        }
    }
    return changed;
}
