/*
 * Loads, stores and addresses of types outside the core. An access becomes the widest ones that PTX
 * has and that its alignment allows, and an address becomes an offset in bytes.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/memory/aggregate.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

#define WIDEST_ACCESS 16

typedef struct Access {
    Unit *unit;
    Value instruction, address;
    Type type;
    uint64_t size;
    unsigned alignment;
} Access;

static Access describe(Unit *unit, Value instruction, Value address, Type type) {
    return (Access){unit,
                    instruction,
                    address,
                    type,
                    LLVMStoreSizeOfType(unit_layout(unit), type),
                    LLVMGetAlignment(instruction)};
}

/* Loads a value of the type, or stores `value`. */
static Value emit_access(const Access *access, uint64_t offset, Type type, Value value) {
    Unit *unit = access->unit;
    Value address = emit_field_address(unit, access->address, offset);
    unsigned alignment = alignment_at(access->alignment, offset);
    Value part = value ? emit_store(unit, value, address, alignment)
                       : emit_load(unit, type, address, alignment);

    return inherit_access(unit, part, access->instruction);
}

/* Pointers stay pointers, from which a back end learns the spaces that they point into. */
static bool has_pointers(Type type) {
    return type_is(lane_type(type), LLVMPointerTypeKind);
}

/* All else is moved as words of one type: its lanes' if they fill a register, or else integers. */
static Type word_type(const Access *access) {
    Unit *unit = access->unit;
    Type lane = lane_type(access->type);
    unsigned bits = type_bits(unit, lane), aligned = 8 * MIN(access->alignment, 4);

    if (bits == 32 || bits == 64 || (is_machine_width(bits) && bits >= aligned))
        return integer_bits(lane) || bits >= 32 ? lane : integer_type(unit, bits);
    return integer_type(unit, bits > 64 ? 64 : aligned);
}

/* The type of the access at an offset: several words, one, or at the end a part of one. */
static Type next_type(const Access *access, Type word, uint64_t offset) {
    unsigned word_size = type_bits(access->unit, word) / 8;
    unsigned size =
        word_size < 4 ? word_size
                      : MAX(word_size, MIN(alignment_at(access->alignment, offset), WIDEST_ACCESS));

    while (size > access->size - offset)
        size /= 2;
    if (size < word_size)
        return integer_type(access->unit, 8 * size);
    return size > word_size ? LLVMVectorType(word, size / word_size) : word;
}

static Value load_words(const Access *access) {
    Unit *unit = access->unit;
    Type word = word_type(access), type;
    unsigned bits = type_bits(unit, word);
    size_t count = howmany(8 * access->size, bits);
    Value *words = arena_new(unit->arena, Value, count);

    for (uint64_t offset = 0; offset < access->size; offset += type_bits(unit, type) / 8) {
        type = next_type(access, word, offset);

        Value *next = &words[8 * offset / bits];
        Values pieces = emit_pieces(unit, emit_access(access, offset, type, NULL));

        array_foreach (piece, &pieces) {
            Value wide = emit_resize(unit, *piece, bits, false);

            *next = *next ? emit_or(unit, *next, emit_shl_by(unit, wide, 8 * offset % bits)) : wide;
            next++;
        }
    }
    return emit_from_pieces(unit, (Values){words, count, count}, access->type);
}

static Value load(Unit *unit, const Operation *op) {
    Access access = describe(unit, op->instruction, op->x, op->type);

    if (is_aggregate(op->type))
        return emit_member_loads(unit, op->type, op->x, access.alignment, op->instruction);
    if (!has_pointers(op->type))
        return load_words(&access);

    Type lane = lane_type(op->type);
    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));

    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++)
        lanes[i] = emit_access(&access, i * size_of(unit, lane), lane, NULL);
    return emit_join(unit, op->type, lanes);
}

static void store_words(const Access *access, Value value) {
    Unit *unit = access->unit;
    Type word = word_type(access), type;

    if (type_is(access->type, LLVMIntegerTypeKind))
        value = emit_resize(unit, value, 8 * access->size, false);

    Values pieces = emit_pieces(unit, value);

    for (uint64_t offset = 0; offset < access->size; offset += type_bits(unit, type) / 8) {
        Values words = {0};

        type = next_type(access, word, offset);
        for (unsigned at = 0; at < type_bits(unit, type); at += type_bits(unit, lane_type(type)))
            *array_push(unit->arena, &words) =
                emit_slice(unit, pieces, 8 * offset + at, type_bits(unit, lane_type(type)));
        emit_access(access, offset, type, emit_from_pieces(unit, words, type));
    }
}

static Value store(Unit *unit, const Operation *op) {
    Access access = describe(unit, op->instruction, op->y, LLVMTypeOf(op->x));

    if (is_aggregate(access.type))
        emit_member_stores(unit, op->x, op->y, access.alignment, op->instruction);
    else if (!has_pointers(access.type))
        store_words(&access, op->x);
    else
        for (unsigned i = 0; i < LLVMGetVectorSize(access.type); i++)
            emit_access(&access, i * size_of(unit, lane_type(access.type)), NULL,
                        emit_part(unit, op->x, i));
    return op->instruction;
}

static Value lane_or_all(Unit *unit, Value value, unsigned lane) {
    return type_is(LLVMTypeOf(value), LLVMVectorTypeKind) ? emit_any_lane(unit, value, lane)
                                                          : value;
}

static Value emit_step(Unit *unit, Value gep, uint64_t size, Value address, Value index) {
    return LLVMBuildGEPWithNoWrapFlags(unit->builder, LLVMArrayType2(integer_type(unit, 8), size),
                                       address, &index, 1, "", LLVMGEPGetNoWrapFlags(gep));
}

static Value offset_in_lane(Unit *unit, Value gep, unsigned lane) {
    Value address = lane_or_all(unit, LLVMGetOperand(gep, 0), lane);
    Type type = NULL;

    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++) {
        uint64_t bytes = 0;

        if (!gep_step(unit, gep, i, &type, &bytes)) {
            Value index = lane_or_all(unit, LLVMGetOperand(gep, i), lane);

            address = emit_step(unit, gep, size_of(unit, type), address,
                                emit_resize(unit, index, 64, true));
        } else if (bytes) {
            address = emit_step(unit, gep, 1, address, number64(unit, bytes));
        }
    }
    return address;
}

static Value offset(Unit *unit, const Operation *op) {
    if (!type_is(op->type, LLVMVectorTypeKind))
        return offset_in_lane(unit, op->instruction, 0);

    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));

    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++)
        lanes[i] = offset_in_lane(unit, op->instruction, i);
    return emit_join(unit, op->type, lanes);
}

/*
 * LLVM 7 can merge a misaligned store with an aligned one, and keep the greater alignment. It also
 * crashes on some in a local variable, and later libNVVMs can load one from a parameter as if it
 * were aligned. So they get only accesses that PTX has.
 */
static bool is_misaligned(Unit *unit, Value access) {
    Type type = LLVMTypeOf(LLVMIsALoadInst(access) ?: LLVMGetOperand(access, 0));

    return unit->backend == BACKEND_NVVM && !is_aggregate(type) &&
           LLVMGetAlignment(access) < size_of(unit, type) && core_has(unit, access);
}

static bool is_word(const Access *access) {
    return !type_is(access->type, LLVMVectorTypeKind) && access->size <= 8;
}

static Value load_misaligned(Unit *unit, const Operation *op) {
    Access access = describe(unit, op->instruction, op->x, op->type);
    Value bits = NULL;

    if (!is_word(&access))
        return load(unit, op);
    for (unsigned at = 0; at < access.size; at += access.alignment) {
        Value piece = emit_access(&access, at, integer_type(unit, 8 * access.alignment), NULL);

        piece = emit_resize(unit, piece, 8 * access.size, false);
        bits = bits ? emit_or(unit, bits, emit_shl_by(unit, piece, 8 * at)) : piece;
    }
    return emit_from_bits(unit, bits, op->type);
}

static Value store_misaligned(Unit *unit, const Operation *op) {
    Access access = describe(unit, op->instruction, op->y, LLVMTypeOf(op->x));

    if (!is_word(&access))
        return store(unit, op);

    Value bits = emit_bits_of(unit, op->x);

    for (unsigned at = 0; at < access.size; at += access.alignment)
        emit_access(
            &access, at, NULL,
            emit_resize(unit, emit_lshr_by(unit, bits, 8 * at), 8 * access.alignment, false));
    return op->instruction;
}

const Rule access_rules[] = {
    {NULL, load_misaligned, RULE_CORE, .opcode = LLVMLoad, .applies = is_misaligned},
    {NULL, store_misaligned, RULE_CORE, .opcode = LLVMStore, .applies = is_misaligned},
    LOWER(LLVMLoad, load),
    LOWER(LLVMStore, store),
    LOWER(LLVMGetElementPtr, offset),
    {0},
};
