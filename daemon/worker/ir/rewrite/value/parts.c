#include "daemon/worker/ir/rewrite/value/parts.h"

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"

/* The placeholders are calls: join(PART...) and part(WHOLE, INDEX). No program has these names. */
#define JOIN "llvm.nvvmd.join"
#define PART "llvm.nvvmd.part"
#define WORD_BITS 64
#define WIDEST_INTEGER 128

static bool is_vector(Type type) {
    return type_is(type, LLVMVectorTypeKind);
}

bool has_parts(const Unit *unit, Type type) {
    return (is_vector(type) || is_aggregate(type) || type_is(type, LLVMIntegerTypeKind)) &&
           !is_core_type(unit, type);
}

static bool has_pairs(const Unit *unit, Type vector) {
    return is_short_float(lane_type(vector)) && LLVMGetVectorSize(vector) % 2 == 0 &&
           has_parts(unit, vector) && is_core_type(unit, LLVMVectorType(lane_type(vector), 2));
}

unsigned part_count(const Unit *unit, Type type) {
    if (is_aggregate(type))
        return member_count(type);
    if (is_vector(type))
        return LLVMGetVectorSize(type) / (has_pairs(unit, type) ? 2 : 1);
    return integer_bits(type) <= WIDEST_INTEGER ? 1 : howmany(integer_bits(type), WORD_BITS);
}

Type part_type(const Unit *unit, Type type, unsigned index) {
    unsigned bits = integer_bits(type);

    if (is_aggregate(type))
        return member_type(type, index);
    if (is_vector(type))
        return has_pairs(unit, type) ? LLVMVectorType(lane_type(type), 2) : lane_type(type);
    if (bits > WORD_BITS && bits <= WIDEST_INTEGER)
        return integer_type(unit, WIDEST_INTEGER);
    return integer_type(unit, bits <= 32 ? 32 : WORD_BITS);
}

uint64_t part_offset(const Unit *unit, Value whole, unsigned index) {
    Type type = LLVMTypeOf(whole);

    return is_aggregate(type) ? member_offset(unit, type, index)
                              : index * size_of(unit, part_type(unit, type, index));
}

static bool is_call_of(Value value, const char *name) {
    return LLVMIsACallInst(value) && streq(value_name(LLVMGetCalledValue(value)), name);
}

bool is_part(Value value) {
    return is_call_of(value, PART);
}

bool is_join(Value value) {
    return is_call_of(value, JOIN);
}

/* With real instructions, which fold for a constant. */
static Value extract(Unit *unit, Value whole, unsigned index) {
    Type type = LLVMTypeOf(whole), part = part_type(unit, type, index);

    if (is_aggregate(type))
        return emit_member(unit, whole, index);
    if (!is_vector(type))
        return emit_resize(unit, index ? emit_lshr_by(unit, whole, index * WORD_BITS) : whole,
                           integer_bits(part), false);
    if (!is_vector(part))
        return emit_lane(unit, whole, index);

    Value low = emit_lane(unit, whole, 2 * index), high = emit_lane(unit, whole, 2 * index + 1);

    return emit_compose(unit, part, (Value[]){low, high});
}

static Value assemble(Unit *unit, Type type, Value *parts) {
    unsigned count = part_count(unit, type);

    if (type_is(type, LLVMIntegerTypeKind))
        return emit_slice(unit, (Values){parts, count, count}, 0, integer_bits(type));
    if (!is_vector(type) || !has_pairs(unit, type))
        return emit_compose(unit, type, parts);

    Value *lanes = arena_new(unit->arena, Value, 2 * (size_t)count);

    for (unsigned i = 0; i < 2 * count; i++)
        lanes[i] = emit_lane(unit, parts[i / 2], i % 2);
    return emit_compose(unit, type, lanes);
}

Value emit_part(Unit *unit, Value whole, unsigned index) {
    Type part = part_type(unit, LLVMTypeOf(whole), index);

    if (LLVMIsUndef(whole))
        return LLVMGetUndef(part);
    if (LLVMIsAConstant(whole) && !LLVMIsAConstantExpr(whole))
        return extract(unit, whole, index);
    if (is_join(whole))
        return LLVMGetOperand(whole, index);
    return emit_call(unit, PART, part, VALUES(whole, number32(unit, index)));
}

Value *emit_parts(Unit *unit, Value whole) {
    unsigned count = part_count(unit, LLVMTypeOf(whole));
    Value *parts = arena_new(unit->arena, Value, count + 1);

    for (unsigned i = 0; i < count; i++)
        parts[i] = emit_part(unit, whole, i);
    return parts;
}

Value emit_join(Unit *unit, Type type, Value *parts) {
    if (!has_parts(unit, type))
        return emit_compose(unit, type, parts);
    return emit_call(unit, JOIN, type, parts, part_count(unit, type));
}

/* A join that nothing else uses is changed in place, so a chain of insertions takes linear time. */
Value emit_with_part(Unit *unit, Value user, Value whole, unsigned index, Value part) {
    if (is_join(whole) && has_one_use(whole)) {
        LLVMSetOperand(whole, index, part);
        LLVMInstructionRemoveFromParent(whole);
        LLVMPositionBuilderBefore(unit->builder, user);
        LLVMInsertIntoBuilder(unit->builder, whole);
        return whole;
    }

    Value *parts = emit_parts(unit, whole);

    parts[index] = part;
    return emit_join(unit, LLVMTypeOf(whole), parts);
}

Value emit_any_lane(Unit *unit, Value vector, unsigned index) {
    if (has_pairs(unit, LLVMTypeOf(vector)))
        return emit_lane(unit, emit_part(unit, vector, index / 2), index % 2);
    return (has_parts(unit, LLVMTypeOf(vector)) ? emit_part : emit_lane)(unit, vector, index);
}

Value emit_any_vector(Unit *unit, Type type, Value *lanes) {
    if (!has_pairs(unit, type))
        return emit_join(unit, type, lanes);

    Value *pairs = arena_new(unit->arena, Value, part_count(unit, type));

    for (unsigned i = 0; i < part_count(unit, type); i++)
        pairs[i] = emit_compose(unit, part_type(unit, type, i), &lanes[2 * (size_t)i]);
    return emit_join(unit, type, pairs);
}

Value emit_slice(Unit *unit, Values pieces, uint64_t offset, unsigned bits) {
    unsigned width = LLVMGetIntTypeWidth(LLVMTypeOf(pieces.items[0]));
    Value slice = NULL;

    for (uint64_t i = offset / width; i < pieces.count && i * width < offset + bits; i++) {
        Value piece = pieces.items[i];

        if (i * width < offset)
            piece = emit_lshr_by(unit, piece, offset - i * width);
        piece = emit_resize(unit, piece, bits, false);
        if (i * width > offset)
            piece = emit_shl_by(unit, piece, i * width - offset);
        slice = slice ? emit_or(unit, slice, piece) : piece;
    }
    return slice ?: number(integer_type(unit, bits), 0);
}

Values emit_pieces(Unit *unit, Value x) {
    Type type = LLVMTypeOf(x);
    Values pieces = {0};

    if (!has_parts(unit, type)) {
        *array_push(unit->arena, &pieces) =
            emit_cast(unit, LLVMBitCast, x, integer_type(unit, type_bits(unit, type)));
        return pieces;
    }
    for (unsigned i = 0; i < part_count(unit, type); i++) {
        Value part = emit_part(unit, x, i);

        *array_push(unit->arena, &pieces) =
            is_vector(type) ? emit_cast(unit, LLVMBitCast, part,
                                        integer_type(unit, type_bits(unit, LLVMTypeOf(part))))
                            : part;
    }
    return pieces;
}

Value emit_from_pieces(Unit *unit, Values pieces, Type type) {
    if (!has_parts(unit, type))
        return emit_cast(unit, LLVMBitCast, emit_slice(unit, pieces, 0, type_bits(unit, type)),
                         type);

    Type part = part_type(unit, type, 0);
    unsigned bits = type_bits(unit, part);
    Value *parts = arena_new(unit->arena, Value, part_count(unit, type));

    for (unsigned i = 0; i < part_count(unit, type); i++)
        parts[i] =
            emit_cast(unit, LLVMBitCast, emit_slice(unit, pieces, (uint64_t)i * bits, bits), part);
    return emit_join(unit, type, parts);
}

Value emit_to_words(Unit *unit, Value x) {
    if (!has_parts(unit, LLVMTypeOf(x)) || is_aggregate(LLVMTypeOf(x)))
        return x;

    Value bits = emit_bits_of(unit, x);
    unsigned count = howmany(width_of(bits), WORD_BITS);
    Value *words = arena_new(unit->arena, Value, count);

    for (unsigned i = 0; i < count; i++)
        words[i] = emit_slice(unit, (Values){&bits, 1, 1}, (uint64_t)i * WORD_BITS, WORD_BITS);
    return emit_compose(unit, LLVMArrayType2(integer_type(unit, WORD_BITS), count), words);
}

Value emit_from_words(Unit *unit, Value words, Type type) {
    if (LLVMTypeOf(words) == type)
        return words;

    unsigned count = member_count(LLVMTypeOf(words));
    Values pieces = {arena_new(unit->arena, Value, count), count, count};

    for (unsigned i = 0; i < count; i++)
        pieces.items[i] = emit_member(unit, words, i);
    return emit_from_bits(unit, emit_slice(unit, pieces, 0, type_bits(unit, type)), type);
}

/* Where a value is first known: a phi takes the same part on each edge from one block. */
static void position_after(Unit *unit, Value value, Value user) {
    Value next = LLVMIsAInstruction(value) ? LLVMGetNextInstruction(value)
                                           : first_instruction(function_of(user));

    while (LLVMIsAPHINode(next))
        next = LLVMGetNextInstruction(next);
    LLVMPositionBuilderBefore(unit->builder, next);
}

static Value extract_once(Unit *unit, Map *extracted, Value call, Value whole, unsigned index) {
    MapValue *slot = map_slot(unit->arena, extracted, whole);

    if (!slot->pointer || LLVMIsAConstant(whole))
        slot->pointer = arena_new(unit->arena, Value, part_count(unit, LLVMTypeOf(whole)));

    Value *parts = slot->pointer;

    position_after(unit, whole, call);
    return parts[index] = parts[index] ?: extract(unit, whole, index);
}

static void resolve_part(Unit *unit, Map *extracted, Value call) {
    while (is_call_of(LLVMGetOperand(call, 0), PART))
        resolve_part(unit, extracted, LLVMGetOperand(call, 0));

    Value whole = LLVMGetOperand(call, 0);
    unsigned index = LLVMConstIntGetZExtValue(LLVMGetOperand(call, 1));

    replace_instruction(call, is_join(whole) ? LLVMGetOperand(whole, index)
                                             : extract_once(unit, extracted, call, whole, index));
}

static bool erase_unused(Value join) {
    bool erased = false;

    use_foreach (use, join)
        if (!LLVMGetFirstUse(LLVMGetUser(use))) {
            LLVMInstructionEraseFromParent(LLVMGetUser(use));
            erased = true;
        }
    return erased;
}

static void resolve_join(Unit *unit, Value call) {
    LLVMPositionBuilderBefore(unit->builder, call);
    replace_instruction(call, assemble(unit, LLVMTypeOf(call), emit_parts(unit, call)));
}

void resolve_parts(Unit *unit) {
    Value part = LLVMGetNamedFunction(unit->module, PART);
    Value join = LLVMGetNamedFunction(unit->module, JOIN);
    Map extracted = {0};

    if (part) {
        while (LLVMGetFirstUse(part))
            resolve_part(unit, &extracted, LLVMGetUser(LLVMGetFirstUse(part)));
        LLVMDeleteFunction(part);
    }
    if (join) {
        while (erase_unused(join))
            continue; /* a round for each level of nesting */
        while (LLVMGetFirstUse(join))
            resolve_join(unit, LLVMGetUser(LLVMGetFirstUse(join)));
        LLVMDeleteFunction(join);
    }
}
