/*
 * Integers become machine words. Up to 128 bits an operation is done in the next width that the
 * core has, and above that a word at a time. The same goes for what the core lacks on i1.
 */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

#define WORD_BITS 64

/* The words of any integer, with the bits past its width filled as an extension fills them. */
static Values extended_words(Unit *unit, Value x, bool is_signed) {
    Values words = emit_pieces(unit, x);
    Value *top = &words.items[words.count - 1];
    unsigned spare = words.count * width_of(*top) - width_of(x);

    if (spare && is_signed)
        *top = LLVMBuildAShr(unit->builder, emit_shl_by(unit, *top, spare),
                             number_like(*top, spare), "");
    else if (spare)
        *top = emit_and(unit, *top, emit_lshr_by(unit, number_like(*top, -1), spare));
    return words;
}

static Value sign_word(Unit *unit, Value word) {
    return LLVMBuildAShr(unit->builder, word, number_like(word, width_of(word) - 1), "");
}

/* As extended_words(), for an integer that is one word. */
static Value widen(Unit *unit, Value x, bool is_signed) {
    Value word = extended_words(unit, x, is_signed).items[0];

    return width_of(word) == 1 ? emit_resize(unit, word, 32, is_signed) : word;
}

static Value narrow(Unit *unit, Value word, Type type) {
    return emit_from_pieces(unit, (Values){&word, 1, 1}, type);
}

static bool is_one_word(Unit *unit, Value x) {
    return part_count(unit, LLVMTypeOf(x)) == 1;
}

static Value truncate_words(Unit *unit, const Operation *op) {
    return emit_from_pieces(unit, emit_pieces(unit, op->x), op->type);
}

static Value extend(Unit *unit, const Operation *op) {
    bool is_signed = op->rule->opcode == LLVMSExt;
    Values words = extended_words(unit, op->x, is_signed);

    if (words.count == 1) {
        unsigned bits = has_parts(unit, op->type) ? integer_bits(part_type(unit, op->type, 0))
                                                  : integer_bits(op->type);

        words.items[0] =
            emit_resize(unit, words.items[0], MAX(bits, width_of(words.items[0])), is_signed);
    }

    unsigned width = width_of(words.items[0]);

    if (is_signed && words.count * width < integer_bits(op->type))
        for (Value sign = sign_word(unit, words.items[words.count - 1]);
             words.count * width < integer_bits(op->type);)
            *array_push(unit->arena, &words) = sign;
    return emit_from_pieces(unit, words, op->type);
}

static Value bitwise(Unit *unit, const Operation *op) {
    Values x = emit_pieces(unit, op->x), y = emit_pieces(unit, op->y);

    for (size_t i = 0; i < x.count; i++)
        x.items[i] = LLVMBuildBinOp(unit->builder, op->rule->opcode, x.items[i], y.items[i], "");
    return emit_from_pieces(unit, x, op->type);
}

static Value in_one_word(Unit *unit, const Operation *op) {
    LLVMOpcode opcode = op->rule->opcode;
    bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem || opcode == LLVMAShr;

    if (!is_one_word(unit, op->x))
        return NULL;

    Value x = widen(unit, op->x, is_signed);
    Value y = widen(unit, op->y, is_signed && opcode != LLVMAShr);

    return narrow(unit, LLVMBuildBinOp(unit->builder, opcode, x, y, ""), op->type);
}

static Value doubled(Unit *unit, Value word, bool is_signed) {
    return emit_resize(unit, word, 2 * WORD_BITS, is_signed);
}

static Value high_word(Unit *unit, Value sum) {
    return emit_resize(unit, emit_lshr_by(unit, sum, WORD_BITS), WORD_BITS, false);
}

/* The carry is what a sum of twice the width has in its upper half: 1, or for a borrow -1. */
static Value long_sum(Unit *unit, const Operation *op) {
    Values x = emit_pieces(unit, op->x), y = emit_pieces(unit, op->y);
    Value carry = number_like(x.items[0], 0);

    for (size_t i = 0; i < x.count; i++) {
        Value left = doubled(unit, x.items[i], false), right = doubled(unit, y.items[i], false);
        Value sum = LLVMBuildBinOp(unit->builder, op->rule->opcode, left, right, "");

        sum = emit_add(unit, sum, doubled(unit, carry, true));
        x.items[i] = emit_resize(unit, sum, WORD_BITS, false);
        carry = high_word(unit, sum);
    }
    return emit_from_pieces(unit, x, op->type);
}

static Value long_product(Unit *unit, const Operation *op) {
    Values x = emit_pieces(unit, op->x), y = emit_pieces(unit, op->y);
    Value *product = arena_new(unit->arena, Value, x.count), zero = number_like(x.items[0], 0);

    for (size_t i = 0; i < x.count; i++) {
        Value factor = doubled(unit, x.items[i], false), carry = zero;

        for (size_t j = 0; i + j < x.count; j++) {
            Value sum = emit_mul(unit, factor, doubled(unit, y.items[j], false));

            sum = emit_add(unit, sum, doubled(unit, product[i + j] ?: zero, false));
            sum = emit_add(unit, sum, doubled(unit, carry, false));
            product[i + j] = emit_resize(unit, sum, WORD_BITS, false);
            carry = high_word(unit, sum);
        }
    }
    return emit_join(unit, op->type, product);
}

/* For a shift, which sees the words in the order in which they move away. */
static Value word_at(Values words, size_t index, bool left, Value filler) {
    return index < words.count ? words.items[left ? words.count - 1 - index : index] : filler;
}

static Value choose(Unit *unit, Value condition, Value then, Value otherwise) {
    if (LLVMIsAConstantInt(condition))
        return LLVMIsNull(condition) ? otherwise : then;
    return emit_select(unit, condition, then, otherwise);
}

/* First by whole words, a power of two of them at a time, and then by the bits that remain. */
static Value long_shift(Unit *unit, const Operation *op) {
    bool left = op->rule->opcode == LLVMShl, is_signed = op->rule->opcode == LLVMAShr;
    Values words = extended_words(unit, op->x, is_signed);
    Value amount = emit_part(unit, op->y, 0), last = number_like(amount, WORD_BITS - 1);
    Value filler =
        is_signed ? sign_word(unit, words.items[words.count - 1]) : number_like(amount, 0);

    for (size_t step = 1; step < words.count; step *= 2) {
        Value moves =
            emit_is_nonzero(unit, emit_and(unit, amount, number_like(amount, step * WORD_BITS)));

        for (size_t i = 0; i < words.count; i++)
            words.items[left ? words.count - 1 - i : i] = choose(
                unit, moves, word_at(words, i + step, left, filler), word_at(words, i, left, NULL));
    }
    amount = emit_and(unit, amount, last);

    Value rest = emit_sub(unit, last, amount);

    for (size_t i = 0; i < words.count; i++) {
        LLVMOpcode forward = left ? LLVMShl : LLVMLShr, backward = left ? LLVMLShr : LLVMShl;
        Value kept =
            LLVMBuildBinOp(unit->builder, forward, word_at(words, i, left, NULL), amount, "");
        /* In two steps, since a shift by the whole width is poison. */
        Value next = LLVMBuildBinOp(unit->builder, backward, word_at(words, i + 1, left, filler),
                                    number_like(last, 1), "");

        words.items[left ? words.count - 1 - i : i] =
            emit_or(unit, kept, LLVMBuildBinOp(unit->builder, backward, next, rest, ""));
    }
    return emit_from_pieces(unit, words, op->type);
}

/* The highest word that differs decides, and only the highest of all has a sign. */
static Value compare(Unit *unit, const Operation *op) {
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(op->instruction);
    bool is_signed = predicate >= LLVMIntSGT;
    LLVMIntPredicate below = is_signed ? predicate - (LLVMIntSGT - LLVMIntUGT) : predicate;
    Values x = extended_words(unit, op->x, is_signed), y = extended_words(unit, op->y, is_signed);
    Value result = NULL;

    for (size_t i = 0; i < x.count; i++) {
        Value decision =
            emit_icmp(unit, x.items[i], i + 1 < x.count ? below : predicate, y.items[i]);

        result = !result ? decision
                         : emit_select(unit, emit_icmp(unit, x.items[i], LLVMIntEQ, y.items[i]),
                                       result, decision);
    }
    return result;
}

/* A wide value is first turned into the number of its case. */
static Value narrow_switch(Unit *unit, const Operation *op) {
    Value old = op->instruction;
    unsigned count = LLVMGetNumSuccessors(old);
    bool numbers = width_of(op->x) > WORD_BITS;
    Value chosen = numbers ? number32(unit, 0) : widen(unit, op->x, false);

    for (unsigned i = 1; numbers && i < count; i++)
        chosen =
            emit_select(unit, emit_icmp(unit, op->x, LLVMIntEQ, LLVMGetSwitchCaseValue(old, i)),
                        number32(unit, i), chosen);

    Value choice = LLVMBuildSwitch(unit->builder, chosen, LLVMGetSwitchDefaultDest(old), count - 1);

    for (unsigned i = 1; i < count; i++)
        LLVMAddCase(choice,
                    number_like(chosen, numbers ? i : immediate(LLVMGetSwitchCaseValue(old, i))),
                    LLVMGetSuccessor(old, i));
    return choice;
}

/* Wider integers have rules of their own, in conversion.c. */
static Value to_integer(Unit *unit, const Operation *op) {
    bool is_address = op->rule->opcode == LLVMPtrToInt;
    unsigned bits = integer_bits(op->type);
    Type word = integer_type(unit, bits <= 32 ? 32 : WORD_BITS);

    if (is_machine_width(bits) || (bits > WORD_BITS && !is_address))
        return NULL;
    return narrow(unit, emit_cast(unit, op->rule->opcode, op->x, word), op->type);
}

/* On a GPU a pointer is nothing but its address. */
static Value to_address(Unit *unit, const Operation *op) {
    return emit_cast(unit, LLVMPtrToInt, op->x, op->type);
}

static Value from_integer(Unit *unit, const Operation *op) {
    bool is_signed = op->rule->opcode == LLVMSIToFP, is_address = op->rule->opcode == LLVMIntToPtr;
    unsigned bits = width_of(op->x);

    if (is_machine_width(bits) || (bits > WORD_BITS && !is_address))
        return NULL;
    return emit_cast(unit, op->rule->opcode,
                     emit_resize(unit, op->x, bits <= 32 ? 32 : WORD_BITS, is_signed), op->type);
}

/* LLVM 7 has no freeze, but can assume nothing about what comes out of inline PTX. */
static Value freeze(Unit *unit, const Operation *op) {
    unsigned bits = type_bits(unit, op->type);

    if (LLVMIsUndef(op->x))
        return LLVMConstNull(op->type);
    if (LLVMIsAConstant(op->x))
        return op->x;

    Value x = emit_bits_of(unit, op->x);
    unsigned width = MIN(MAX(bits, 16), WORD_BITS);
    Values words = {0};

    for (unsigned at = 0; at < bits; at += width)
        *array_push(unit->arena, &words) =
            emit_opaque(unit, emit_slice(unit, (Values){&x, 1, 1}, at, width));
    return emit_from_bits(unit, emit_slice(unit, words, 0, bits), op->type);
}

const Rule width_rules[] = {
    LOWER(LLVMTrunc, truncate_words),
    LOWER(LLVMZExt, extend),
    LOWER(LLVMSExt, extend),
    LOWER(LLVMAnd, bitwise),
    LOWER(LLVMOr, bitwise),
    LOWER(LLVMXor, bitwise),
    LOWER(LLVMAdd, in_one_word),
    LOWER(LLVMAdd, long_sum),
    LOWER(LLVMSub, in_one_word),
    LOWER(LLVMSub, long_sum),
    LOWER(LLVMMul, in_one_word),
    LOWER(LLVMMul, long_product),
    LOWER(LLVMShl, in_one_word),
    LOWER(LLVMShl, long_shift),
    LOWER(LLVMLShr, in_one_word),
    LOWER(LLVMLShr, long_shift),
    LOWER(LLVMAShr, in_one_word),
    LOWER(LLVMAShr, long_shift),
    LOWER(LLVMUDiv, in_one_word),
    LOWER(LLVMSDiv, in_one_word),
    LOWER(LLVMURem, in_one_word),
    LOWER(LLVMSRem, in_one_word),
    LOWER(LLVMICmp, compare),
    LOWER(LLVMSwitch, narrow_switch),
    LOWER(LLVMFPToSI, to_integer),
    LOWER(LLVMFPToUI, to_integer),
    LOWER(LLVMPtrToInt, to_integer),
    LOWER(LLVMPtrToAddr, to_address),
    LOWER(LLVMSIToFP, from_integer),
    LOWER(LLVMUIToFP, from_integer),
    LOWER(LLVMIntToPtr, from_integer),
    LOWER(LLVMFreeze, freeze),
    {0},
};
