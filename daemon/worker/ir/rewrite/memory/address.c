/*
 * A getelementptr over anything but a storage type becomes steps over storage types and bytes.
 * LLVM 7 has sizes of its own for some types, such as 4 for <4 x i1>, and gives a local variable
 * the type by which it is indexed, with that type's padding.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

static Type stride_type(Unit *unit, Map *known, Type type) {
    MapValue *slot = map_slot(unit->arena, known, type);

    if (!slot->pointer)
        slot->pointer =
            is_short_float(type) ? type : storage_type(unit, type, alignment_of(unit, type));
    return slot->pointer;
}

static Value emit_step(Unit *unit, Value gep, Type stride, Value pointer, Value index) {
    return LLVMBuildGEPWithNoWrapFlags(unit->builder, stride, pointer, &index, 1, "",
                                       LLVMGEPGetNoWrapFlags(gep));
}

static Value emit_steps(Unit *unit, Map *known, Value gep) {
    Value pointer = LLVMGetOperand(gep, 0);
    Type byte = integer_type(unit, 8), type = NULL;

    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++) {
        uint64_t offset = 0;

        if (!gep_step(unit, gep, i, &type, &offset))
            pointer = emit_step(unit, gep, stride_type(unit, known, type), pointer,
                                LLVMGetOperand(gep, i));
        else if (offset)
            pointer = emit_step(unit, gep, byte, pointer, number64(unit, offset));
    }
    if (LLVMTypeOf(pointer) == LLVMTypeOf(gep))
        return pointer;

    /* Only a structure's index was a vector. */
    Type offsets = LLVMVectorType(integer_type(unit, 64), LLVMGetVectorSize(LLVMTypeOf(gep)));

    return emit_step(unit, gep, byte, pointer, LLVMConstNull(offsets));
}

/* Text that can pass through has neither such sizes nor copies, so this counts as no change. */
int rewrite_addresses(Unit *unit) {
    Map known = {0};

    if (unit->backend != BACKEND_NVVM)
        return 0;
    function_foreach (function, unit->module) {
        instruction_foreach (gep, function) {
            Type type = LLVMIsAGetElementPtrInst(gep) ? LLVMGetGEPSourceElementType(gep) : NULL;

            if (!type || stride_type(unit, &known, type) == type)
                continue;
            LLVMPositionBuilderBefore(unit->builder, gep);
            replace_instruction(gep, emit_steps(unit, &known, gep));
        }
    }
    return 0;
}
