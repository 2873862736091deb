#include "daemon/worker/ir/rewrite/variadic.h"

/* vprintf() wants its buffer aligned for a double, whatever is in it. */
#define MIN_ALIGNMENT 8

static Type type_of_argument(const VariadicArgument *argument) {
    return argument->pointee ?: LLVMTypeOf(argument->value);
}

static void reserve(Unit *unit, Value *buffer, uint64_t size, unsigned alignment) {
    if (!*buffer || LLVMGetArrayLength2(LLVMGetAllocatedType(*buffer)) < size) {
        Value larger = emit_variable(unit, LLVMArrayType2(integer_type(unit, 8), size));

        LLVMSetAlignment(larger, *buffer ? LLVMGetAlignment(*buffer) : MIN_ALIGNMENT);
        if (*buffer)
            replace_instruction(*buffer, larger);
        *buffer = larger;
    }
    LLVMSetAlignment(*buffer, MAX(LLVMGetAlignment(*buffer), alignment));
}

Value emit_variadic_buffer(Unit *unit, Value *buffer, const VariadicArgument *arguments,
                           unsigned count) {
    if (count == 0)
        return LLVMConstNull(pointer_type(unit, SPACE_GENERIC));

    LLVMTargetDataRef layout = unit_layout(unit);
    Type *types = arena_new(unit->arena, Type, count);

    for (unsigned i = 0; i < count; i++)
        types[i] = type_of_argument(&arguments[i]);

    Type record = LLVMStructTypeInContext(unit->context, types, count, false);

    reserve(unit, buffer, LLVMABISizeOfType(layout, record),
            LLVMABIAlignmentOfType(layout, record));
    for (unsigned i = 0; i < count; i++) {
        Value slot =
            emit_offset(unit, *buffer, number32(unit, LLVMOffsetOfElement(layout, record, i)));
        unsigned alignment = LLVMABIAlignmentOfType(layout, types[i]);

        if (arguments[i].pointee)
            LLVMBuildMemCpy(unit->builder, slot, alignment, arguments[i].value, 1,
                            number32(unit, LLVMABISizeOfType(layout, types[i])));
        else
            emit_store(unit, arguments[i].value, slot, alignment);
    }
    return emit_to_space(unit, *buffer, SPACE_GENERIC);
}
