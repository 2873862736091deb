#include "daemon/worker/ir/rewrite/legal_types.h"

#define WIDEST_INTEGER 128

bool is_packed_vector(Type type) {
    return type_is(type, LLVMVectorTypeKind) && integer_bits(type) &&
           !is_machine_width(integer_bits(type));
}

/* What is more aligned than any integer is made of vectors. */
static Type words_for(Unit *unit, Type type) {
    unsigned alignment = LLVMABIAlignmentOfType(unit_layout(unit), type);
    uint64_t count = LLVMABISizeOfType(unit_layout(unit), type) / alignment;
    Type word = 8 * alignment <= WIDEST_INTEGER
                    ? integer_type(unit, 8 * alignment)
                    : LLVMVectorType(integer_type(unit, 64), alignment / 8);

    return count == 1 ? word : LLVMArrayType2(word, count);
}

static Type legal_structure(Unit *unit, Type type) {
    unsigned count = member_count(type);
    Type *members = NULL;

    for (unsigned i = 0; i < count; i++) {
        Type member = legal_type(unit, member_type(type, i));

        if (member != member_type(type, i) && !members) {
            members = arena_new(unit->arena, Type, count);
            LLVMGetStructElementTypes(type, members);
        }
        if (members)
            members[i] = member;
    }
    return members
               ? LLVMStructTypeInContext(unit->context, members, count, LLVMIsPackedStruct(type))
               : type;
}

Type legal_type(Unit *unit, Type type) {
    unsigned bits = integer_bits(type);

    if (type_is(type, LLVMStructTypeKind))
        return legal_structure(unit, type);
    if (type_is(type, LLVMArrayTypeKind))
        return LLVMArrayType2(legal_type(unit, LLVMGetElementType(type)),
                              LLVMGetArrayLength2(type));
    if (is_packed_vector(type) || (bits > 1 && bits != WIDEST_INTEGER && !is_machine_width(bits)))
        return words_for(unit, type);
    return type;
}

Value emit_to_legal(Unit *unit, Value value, bool is_signed) {
    Type type = LLVMTypeOf(value), legal = legal_type(unit, type);

    if (legal == type)
        return value;
    if (LLVMIsUndef(value) || LLVMIsNull(value))
        return LLVMIsNull(value) ? LLVMConstNull(legal) : LLVMGetUndef(legal);

    Value bits = is_aggregate(type) ? NULL
                                    : emit_resize(unit, emit_bits_of(unit, value),
                                                  type_bits(unit, legal), is_signed);

    if (!is_aggregate(legal))
        return emit_from_bits(unit, bits, legal);

    Value *parts = arena_new(unit->arena, Value, member_count(legal));

    for (unsigned i = 0; i < member_count(legal); i++) {
        Type part = member_type(legal, i);

        parts[i] =
            bits ? emit_from_bits(unit, emit_lshr_by(unit, bits, i * type_bits(unit, part)), part)
                 : emit_to_legal(unit, emit_member(unit, value, i), false);
    }
    return emit_compose(unit, legal, parts);
}

static Value join_words(Unit *unit, Value words) {
    Type type = LLVMTypeOf(words);
    unsigned bits = type_bits(unit, type), word_bits = bits / member_count(type);
    Value whole = number(integer_type(unit, bits), 0);

    for (unsigned i = 0; i < member_count(type); i++) {
        Value word =
            emit_resize(unit, emit_bits_of(unit, emit_member(unit, words, i)), bits, false);

        whole = emit_or(unit, whole, emit_shl_by(unit, word, i * word_bits));
    }
    return whole;
}

Value emit_from_legal(Unit *unit, Value legal, Type type) {
    if (LLVMTypeOf(legal) == type)
        return legal;
    if (!is_aggregate(type))
        return emit_from_bits(unit,
                              is_aggregate(LLVMTypeOf(legal)) ? join_words(unit, legal)
                                                              : emit_bits_of(unit, legal),
                              type);

    Value *parts = arena_new(unit->arena, Value, member_count(type));

    for (unsigned i = 0; i < member_count(type); i++)
        parts[i] = emit_from_legal(unit, emit_member(unit, legal, i), member_type(type, i));
    return emit_compose(unit, type, parts);
}
