/*
 * LLVM 7 can crash on a volatile access to a local variable that was filled from read-only memory.
 * Such an access takes its address from a move. The variable had to stay in memory anyway.
 */

#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static bool is_volatile_access(LLVMUseRef address) {
    Value user = LLVMGetUser(address);

    return (LLVMIsALoadInst(user) || LLVMIsAStoreInst(user)) && LLVMGetVolatile(user) &&
           address == LLVMGetOperandUse(user, address_index(user));
}

int rewrite_volatile_variables(Unit *unit) {
    if (!is_old_reader(unit))
        return 0;

    Trace variables = trace_variables(unit);
    Values accesses = {0};

    array_foreach (address, &variables.derived)
        use_foreach (use, *address)
            if (is_volatile_access(use))
                *array_push(unit->arena, &accesses) = LLVMGetUser(use);
    array_foreach (access, &accesses) {
        unsigned operand = address_index(*access);

        LLVMPositionBuilderBefore(unit->builder, *access);
        LLVMSetOperand(*access, operand, emit_hidden(unit, LLVMGetOperand(*access, operand)));
    }
    return accesses.count > 0;
}
