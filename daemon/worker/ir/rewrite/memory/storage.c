#include "daemon/worker/ir/rewrite/memory/storage.h"

#define MAX_ADDRESS_DEPTH 16

typedef ARRAY(Type) Types;

Value emit_field_address(Unit *unit, Value pointer, uint64_t offset) {
    return offset ? LLVMBuildInBoundsGEP2(unit->builder, integer_type(unit, 8), pointer,
                                          VALUES(number64(unit, offset)), "")
                  : pointer;
}

Value underlying_object(Value pointer) {
    /* In unreachable code, an instruction can be its own operand. */
    for (unsigned depth = 0; depth < MAX_ADDRESS_DEPTH; depth++)
        if (LLVMIsAGetElementPtrInst(pointer) || LLVMIsAAddrSpaceCastInst(pointer) ||
            LLVMIsAConstantExpr(pointer) ||
            (LLVMIsABitCastInst(pointer) &&
             LLVMTypeOf(LLVMGetOperand(pointer, 0)) == LLVMTypeOf(pointer)))
            pointer = LLVMGetOperand(pointer, 0);
    return pointer;
}

LLVMAttributeRef parameter_attribute(Value object, const char *name) {
    Value function = LLVMIsAArgument(object) ? LLVMGetParamParent(object) : NULL;

    for (unsigned i = 0; function && i < LLVMCountParams(function); i++)
        if (LLVMGetParam(function, i) == object)
            return attribute_at(function, i + 1, name);
    return NULL;
}

uint64_t member_offset(const Unit *unit, Type aggregate, unsigned index) {
    return type_is(aggregate, LLVMStructTypeKind)
               ? LLVMOffsetOfElement(unit_layout(unit), aggregate, index)
               : index * size_of(unit, LLVMGetElementType(aggregate));
}

bool gep_step(const Unit *unit, Value gep, unsigned operand, Type *type, uint64_t *offset) {
    Value index = LLVMGetOperand(gep, operand);
    bool is_vector = type_is(LLVMTypeOf(index), LLVMVectorTypeKind);

    if (operand > 1 && type_is(*type, LLVMStructTypeKind)) {
        unsigned member =
            LLVMConstIntGetZExtValue(is_vector ? LLVMGetAggregateElement(index, 0) : index);

        *offset += member_offset(unit, *type, member);
        *type = member_type(*type, member);
        return true;
    }
    *type = operand > 1 ? LLVMGetElementType(*type) : LLVMGetGEPSourceElementType(gep);
    if (is_vector || !LLVMIsAConstantInt(index) || width_of(index) > 64)
        return false;
    *offset += LLVMConstIntGetSExtValue(index) * size_of(unit, *type);
    return true;
}

static bool is_machine_scalar(Type type) {
    return type_is(type, LLVMFloatTypeKind) || type_is(type, LLVMDoubleTypeKind) ||
           type_is(type, LLVMPointerTypeKind) || is_machine_width(integer_bits(type));
}

/* Narrow lanes are packed into 32 bits, as in a register. */
static Type word_for(Unit *unit, Type type, unsigned alignment) {
    Type lane = lane_type(type);
    unsigned bits = type_bits(unit, lane);

    if (is_machine_scalar(lane) && bits <= 8 * (uint64_t)alignment && (lane == type || bits >= 32))
        return lane;
    return integer_type(unit, 8 * MIN(alignment, bits > 32 ? 8U : 4U));
}

static void add_padding(Unit *unit, Types *members, uint64_t from, uint64_t to,
                        unsigned alignment) {
    unsigned word = alignment_at(alignment_at(MIN(alignment, 8U), from), to);

    if (from < to)
        *array_push(unit->arena, members) =
            LLVMArrayType2(integer_type(unit, 8 * word), (to - from) / word);
}

static Type storage_structure(Unit *unit, Type type, unsigned alignment) {
    Types members = {0};
    uint64_t end = 0;
    bool same = !LLVMIsPackedStruct(type);

    for (unsigned i = 0; i < member_count(type); i++) {
        uint64_t offset = member_offset(unit, type, i);
        Type member = storage_type(unit, member_type(type, i), alignment_at(alignment, offset));

        same &= member == member_type(type, i) && size_of(unit, member);
        if (!size_of(unit, member))
            continue;
        add_padding(unit, &members, end, offset, alignment);
        *array_push(unit->arena, &members) = member;
        end = offset + size_of(unit, member);
    }
    add_padding(unit, &members, end, size_of(unit, type), alignment);
    if (same && members.count == member_count(type))
        return type;
    return LLVMStructTypeInContext(unit->context, members.items, members.count, false);
}

Type storage_type(Unit *unit, Type type, unsigned alignment) {
    if (!LLVMTypeIsSized(type) || type_is(type, LLVMScalableVectorTypeKind) ||
        type_is(type, LLVMTargetExtTypeKind))
        return type;

    uint64_t size = size_of(unit, type);

    alignment = alignment_at(alignment, size);
    if (type_is(type, LLVMStructTypeKind))
        return storage_structure(unit, type, alignment);
    if (type_is(type, LLVMArrayTypeKind))
        return LLVMArrayType2(storage_type(unit, LLVMGetElementType(type), alignment),
                              LLVMGetArrayLength2(type));

    Type word = word_for(unit, type, alignment);

    return size == size_of(unit, word) ? word : LLVMArrayType2(word, size / size_of(unit, word));
}

/*
 * A scalar, a vector and an array of words are each a row of equal pieces with no gaps. So one is
 * made from another by cutting the same bits in other places, and no wider integer is needed.
 */

static Type piece_type(Type row) {
    return type_is(row, LLVMArrayTypeKind) ? LLVMGetElementType(row) : lane_type(row);
}

static unsigned piece_count(const Unit *unit, Type row) {
    return type_bits(unit, row) / type_bits(unit, piece_type(row));
}

static Value emit_piece(Unit *unit, Value row, unsigned index) {
    if (piece_type(LLVMTypeOf(row)) == LLVMTypeOf(row))
        return row;
    return (is_aggregate(LLVMTypeOf(row)) ? emit_member : emit_lane)(unit, row, index);
}

/* The piece of another type that starts at a bit of the row. */
static Value emit_cut(Unit *unit, Value row, unsigned start, Type type) {
    Type own = piece_type(LLVMTypeOf(row));
    unsigned own_bits = type_bits(unit, own), bits = type_bits(unit, type);
    unsigned count = piece_count(unit, LLVMTypeOf(row));
    Value whole = NULL;

    for (unsigned i = start / own_bits; i < count && i * own_bits < start + bits; i++) {
        Value part = emit_piece(unit, row, i);

        if (own == type)
            return part;
        /* A lane that is poison must not spoil those that share its word. */
        if (own_bits < bits && type_is(LLVMTypeOf(row), LLVMVectorTypeKind))
            part = LLVMBuildFreeze(unit->builder, part, "");
        part = emit_bits_of(unit, part);
        if (i * own_bits < start)
            part = emit_lshr_by(unit, part, start - (i * own_bits));
        part = emit_resize(unit, part, bits, false);
        if (i * own_bits > start)
            part = emit_shl_by(unit, part, (i * own_bits) - start);
        whole = whole ? emit_or(unit, whole, part) : part;
    }
    return whole ? emit_from_bits(unit, whole, type) : LLVMGetUndef(type);
}

static Value emit_recut(Unit *unit, Value row, Type type) {
    Type piece = piece_type(type);
    Value *pieces = arena_new(unit->arena, Value, piece_count(unit, type));

    for (unsigned i = 0; i < piece_count(unit, type); i++)
        pieces[i] = emit_cut(unit, row, i * type_bits(unit, piece), piece);
    return piece == type ? pieces[0] : emit_compose(unit, type, pieces);
}

static unsigned index_in_storage(const Unit *unit, Type type, unsigned index, Type storage) {
    return type_is(type, LLVMArrayTypeKind)
               ? index
               : LLVMElementAtOffset(unit_layout(unit), storage, member_offset(unit, type, index));
}

static Value *undefined_members(Unit *unit, Type aggregate) {
    Value *members = arena_new(unit->arena, Value, member_count(aggregate));

    for (unsigned i = 0; i < member_count(aggregate); i++)
        members[i] = LLVMGetUndef(member_type(aggregate, i));
    return members;
}

Value emit_to_storage(Unit *unit, Value value, Type storage) {
    Type type = LLVMTypeOf(value);

    if (type == storage)
        return value;
    if (!is_aggregate(type))
        return emit_recut(unit, value, storage);

    Value *members = undefined_members(unit, storage);

    for (unsigned i = 0; i < member_count(type); i++) {
        if (!size_of(unit, member_type(type, i)))
            continue;

        unsigned at = index_in_storage(unit, type, i, storage);

        members[at] = emit_to_storage(unit, emit_member(unit, value, i), member_type(storage, at));
    }
    return emit_compose(unit, storage, members);
}

Value emit_from_storage(Unit *unit, Value stored, Type type) {
    if (LLVMTypeOf(stored) == type)
        return stored;
    if (!is_aggregate(type))
        return emit_recut(unit, stored, type);

    Value *members = undefined_members(unit, type);

    for (unsigned i = 0; i < member_count(type); i++) {
        if (!size_of(unit, member_type(type, i)))
            continue;

        unsigned at = index_in_storage(unit, type, i, LLVMTypeOf(stored));

        members[i] = emit_from_storage(unit, emit_member(unit, stored, at), member_type(type, i));
    }
    return emit_compose(unit, type, members);
}
