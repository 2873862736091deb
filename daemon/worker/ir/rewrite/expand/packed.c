/*
 * Vectors such as <8 x i1> are packed in memory, a bit a lane. LLVM 7 loads some with a byte a
 * lane, so wherever their bits show, they are packed and unpacked here.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/legal_types.h"

static bool holds_packed_vector(Type type) {
    if (type_is(type, LLVMArrayTypeKind))
        return holds_packed_vector(LLVMGetElementType(type));
    if (type_is(type, LLVMStructTypeKind))
        for (unsigned i = 0; i < member_count(type); i++)
            if (holds_packed_vector(member_type(type, i)))
                return true;
    return is_packed_vector(type);
}

static bool involves_packed_vector(Unit *unit, Value instruction) {
    (void)unit;
    return holds_packed_vector(LLVMTypeOf(instruction)) ||
           holds_packed_vector(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
}

static bool has_variable_index(Unit *unit, Value instruction) {
    Value index = LLVMGetOperand(instruction, LLVMGetNumOperands(instruction) - 1);

    return involves_packed_vector(unit, instruction) && !LLVMIsAConstantInt(index);
}

static Value reinterpret(Unit *unit, const Operation *op) {
    return emit_from_bits(unit, emit_bits_of(unit, op->x), op->type);
}

/* A vector alone covers only its own bytes, without the padding that its legal type has. */
static Type type_in_memory(Unit *unit, Type type) {
    return is_packed_vector(type)
               ? integer_type(unit, 8 * LLVMStoreSizeOfType(unit_layout(unit), type))
               : legal_type(unit, type);
}

static Value load(Unit *unit, const Operation *op) {
    Value stored =
        emit_load(unit, type_in_memory(unit, op->type), op->x, LLVMGetAlignment(op->instruction));

    LLVMSetVolatile(stored, LLVMGetVolatile(op->instruction));
    return emit_from_legal(unit, stored, op->type);
}

static Value store(Unit *unit, const Operation *op) {
    Type type = LLVMTypeOf(op->x);
    Value stored = is_packed_vector(type) ? emit_cast(unit, LLVMZExt, emit_bits_of(unit, op->x),
                                                      type_in_memory(unit, type))
                                          : emit_to_legal(unit, op->x, false);
    Value access = emit_store(unit, stored, op->y, LLVMGetAlignment(op->instruction));

    LLVMSetVolatile(access, LLVMGetVolatile(op->instruction));
    return access;
}

/* A back end would index a copy of the vector on the stack. */

static Value is_lane(Unit *unit, Value index, unsigned lane) {
    return emit_icmp(unit, emit_resize(unit, index, 32, false), LLVMIntEQ, number32(unit, lane));
}

static Value extract_lane(Unit *unit, const Operation *op) {
    Value result = emit_lane(unit, op->x, 0);

    for (unsigned i = 1; i < LLVMGetVectorSize(LLVMTypeOf(op->x)); i++) {
        Value lane = emit_lane(unit, op->x, i);

        result = emit_select(unit, is_lane(unit, op->y, i), lane, result);
    }
    return result;
}

static Value insert_lane(Unit *unit, const Operation *op) {
    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));

    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++) {
        Value lane = emit_lane(unit, op->x, i);

        lanes[i] = emit_select(unit, is_lane(unit, op->z, i), op->y, lane);
    }
    return emit_compose(unit, op->type, lanes);
}

const Rule packed_rules[] = {
    {NULL, load, RULE_ALWAYS, .opcode = LLVMLoad, .applies = involves_packed_vector},
    {NULL, store, RULE_ALWAYS, .opcode = LLVMStore, .applies = involves_packed_vector},
    {NULL, reinterpret, .opcode = LLVMBitCast, .applies = involves_packed_vector},
    {NULL, extract_lane, .opcode = LLVMExtractElement, .applies = has_variable_index},
    {NULL, insert_lane, .opcode = LLVMInsertElement, .applies = has_variable_index},
    {0},
};
