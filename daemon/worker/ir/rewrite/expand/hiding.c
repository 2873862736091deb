/*
 * A back end gets some patterns within the core wrong. A move in inline PTX keeps it from seeing
 * one, and ptxas takes the move out again.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/memory/aggregate.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/value/foresight.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

bool is_assembly(Value value) {
    if (LLVMIsAExtractValueInst(value))
        value = LLVMGetOperand(value, 0);
    return LLVMIsACallInst(value) && LLVMIsAInlineAsm(LLVMGetCalledValue(value));
}

bool is_hidden(Value x) {
    return LLVMIsACastInst(x) && is_assembly(LLVMGetOperand(x, 0));
}

/* Inline PTX takes a byte in a wider register, a float as its bits, and what is wide in pieces. */
static bool only_resizes(Value user, Value value) {
    bool cuts = LLVMIsATruncInst(user) || LLVMGetInstructionOpcode(user) == LLVMLShr;

    return LLVMIsAZExtInst(user) || is_part(user) ||
           (LLVMIsABitCastInst(user) && type_is(LLVMTypeOf(value), LLVMFloatTypeKind)) ||
           (cuts && width_of(value) > 64 && LLVMGetOperand(user, 0) == value);
}

bool is_seen(Value value) {
    use_foreach (use, value) {
        Value user = LLVMGetUser(use);

        if (only_resizes(user, value) ? is_seen(user) : !is_assembly(user))
            return true;
    }
    return false;
}

/*
 * CUDA 13.2's modern reader takes a read-only load of 16 bits for one of 8, and drops the mask that
 * cuts out its low byte, as it does for a byte that it loads as signed. It finds by itself which
 * loads from global memory are read-only. In any space, its optimiser may also make the pattern of
 * lifts_first_byte().
 */
static bool may_lose_mask(Unit *unit, Value load) {
    Type type = LLVMTypeOf(load);
    Value address = LLVMGetOperand(load, 0);

    return is_modern_reader(unit) &&
           (type == integer_type(unit, 8) || type == integer_type(unit, 16) ||
            is_short_float(type)) &&
           !LLVMGetVolatile(load) && !LLVMIsAAllocaInst(address) && is_seen(load);
}

/* LLVM 7 makes one load of three or five neighbouring halves, which it then cannot select. */
static bool may_join_halves(Unit *unit, Value load) {
    return is_old_reader(unit) && type_is(LLVMTypeOf(load), LLVMHalfTypeKind) &&
           !LLVMIsAAllocaInst(LLVMGetOperand(load, 0));
}

static bool is_in_narrow_parameter(Value address) {
    LLVMAttributeRef alignment = parameter_attribute(underlying_object(address), "align");

    return is_byval(underlying_object(address)) && LLVMGetEnumAttributeValue(alignment) < 16;
}

static bool loads_floats(Value instruction) {
    return LLVMIsALoadInst(instruction) &&
           type_is(lane_type(LLVMTypeOf(instruction)), LLVMFloatTypeKind);
}

/*
 * From sm_100, CUDA 13.0 counts no sign bits in the low half of a 64-bit word that it takes apart
 * as a vector, and so drops a right shift of a sum with it. It does that to words that it loads
 * together, for which it aligns any memory but a parameter, and to one that is read back as lanes.
 */
static bool may_lose_sign_bits(Unit *unit, Value instruction) {
    Type type = LLVMTypeOf(instruction);

    if (!is_modern_reader(unit) || (!integer_bits(type) && !loads_floats(instruction)) ||
        type_bits(unit, type) < 64 || !core_has(unit, instruction) || !is_seen(instruction))
        return false;

    Value x = LLVMGetOperand(instruction, 0);

    if (LLVMIsAPtrToIntInst(instruction))
        return LLVMIsALoadInst(x);
    if (LLVMIsABitCastInst(instruction))
        return !LLVMIsABinaryOperator(x);
    return lane_type(type) != type || (!LLVMIsAAllocaInst(x) && !is_in_narrow_parameter(x));
}

static bool may_be_large_variable(Unit *unit, Value object) {
    if (LLVMIsAAllocaInst(object))
        return size_of(unit, LLVMGetAllocatedType(object)) > 4 ||
               LLVMGetOperand(object, 0) != number_like(LLVMGetOperand(object, 0), 1);
    return (space_of(object) == SPACE_GENERIC || space_of(object) == SPACE_LOCAL) &&
           !LLVMIsAConstant(object) && !is_kernel_argument(object);
}

/* A parameter is what its callers pass, since only they could inline the function. */
static bool may_lie_in_large_variable(Unit *unit, Value address) {
    Findings objects = {.count = 1, .items = {underlying_object(address)}};
    Foresight search = {unit};

    for (unsigned i = 0; i < objects.count; i++) {
        Value object = objects.items[i];
        Findings passed = {0};

        if (LLVMIsAArgument(object) && !is_byval(object))
            add_sources(&search, object, &passed);
        if (passed.count == 0 && may_be_large_variable(unit, object))
            return true;
        array_foreach (argument, &passed)
            findings_add(&objects, underlying_object(*argument));
    }
    return search.is_unsure || objects.count == MAX_FINDINGS;
}

/* It also makes such a vector of a word in a variable, if one half of that is written alone. */
static bool may_be_half_of_word(Unit *unit, Value instruction) {
    Value load = LLVMIsABitCastInst(instruction) ? LLVMGetOperand(instruction, 0) : instruction;

    if (!is_modern_reader(unit) || LLVMTypeOf(instruction) != integer_type(unit, 32) ||
        !LLVMIsALoadInst(load) || LLVMGetVolatile(load) || !is_seen(instruction) ||
        (load != instruction && !type_is(LLVMTypeOf(load), LLVMFloatTypeKind)))
        return false;
    return may_lie_in_large_variable(unit, LLVMGetOperand(load, 0));
}

static Value hide_load(Unit *unit, const Operation *op) {
    unsigned bits = type_bits(unit, op->type), step = MIN(type_bits(unit, lane_type(op->type)), 64);
    Value load = emit_load(unit, is_short_float(op->type) ? integer_type(unit, 16) : op->type,
                           op->x, LLVMGetAlignment(op->instruction));
    Values pieces = emit_pieces(unit, inherit_access(unit, load, op->instruction)), words = {0};

    for (unsigned at = 0; at < bits; at += step)
        *array_push(unit->arena, &words) = emit_hidden(unit, emit_slice(unit, pieces, at, step));
    return emit_from_pieces(unit, words, op->type);
}

/*
 * LLVM 7 fails on most vectors of halves, and drops a store of one through a 32-bit pointer. Its
 * optimiser makes them from neighbouring halves, and from integers that it knows for halves. So
 * halves and their bits meet only across inline PTX.
 */
static bool must_hide(Unit *unit, Value instruction, Type type) {
    return type_is(lane_type(type), LLVMHalfTypeKind) && is_old_reader(unit) &&
           core_has(unit, instruction);
}

static bool shows_halves(Unit *unit, Value instruction) {
    if (!must_hide(unit, instruction, LLVMTypeOf(LLVMGetOperand(instruction, 0))))
        return false;
    return LLVMIsAStoreInst(instruction) || is_seen(instruction);
}

static bool makes_halves(Unit *unit, Value cast) {
    return must_hide(unit, cast, LLVMTypeOf(cast)) && !is_assembly(LLVMGetOperand(cast, 0));
}

static Value hide_bits(Unit *unit, const Operation *op) {
    Type bits = integer_type(unit, type_bits(unit, LLVMTypeOf(op->x)));
    Value hidden = emit_opaque(unit, emit_cast(unit, LLVMBitCast, op->x, bits));

    if (!op->y)
        return emit_cast(unit, LLVMBitCast, hidden, op->type);
    return inherit_access(unit, emit_store(unit, hidden, op->y, LLVMGetAlignment(op->instruction)),
                          op->instruction);
}

/* Across two words of a variable, that can crash LLVM 7, and LLVM 22 fails to select it. */
static bool stores_misaligned_real(Unit *unit, Value store) {
    Type type = LLVMTypeOf(LLVMGetOperand(store, 0));

    return (type_is(type, LLVMFloatTypeKind) || type_is(type, LLVMDoubleTypeKind) ||
            is_short_float(type)) &&
           LLVMGetAlignment(store) < size_of(unit, type);
}

/*
 * LLVM 7 cuts a word that is copied into a variable where other accesses begin, as into 48 and 16
 * bits. It crashes on such a load if that turns out to be read-only, which takes global memory.
 */
static bool may_cut_load(Unit *unit, Value store) {
    Value load = LLVMIsALoadInst(LLVMGetOperand(store, 0));

    if (!load || !is_old_reader(unit) || !core_has(unit, store))
        return false;

    Value variable = LLVMIsAAllocaInst(underlying_object(LLVMGetOperand(store, 1)));
    Value source = underlying_object(LLVMGetOperand(load, 0));
    Type type = LLVMTypeOf(load);

    return variable && is_aggregate(LLVMGetAllocatedType(variable)) && lane_type(type) == type &&
           !type_is(type, LLVMPointerTypeKind) &&
           (type_bits(unit, type) == 32 || type_bits(unit, type) == 64) &&
           space_of(source) <= SPACE_GLOBAL && !LLVMIsAAllocaInst(source) && !is_byval(source);
}

/*
 * A modern back end makes one load of bytes that are put together with the first one highest. If
 * that byte is a lane of a vector, which it may have made itself, it loads from the vector's start.
 */
static bool lifts_first_byte(Unit *unit, Value shift) {
    Value x = LLVMGetOperand(shift, 0), amount = LLVMGetOperand(shift, 1);

    if (is_old_reader(unit) || !core_has(unit, shift) || !LLVMIsAConstantInt(amount) ||
        immediate(amount) % 8)
        return false;
    if (LLVMIsAZExtInst(x) || LLVMIsASExtInst(x))
        x = LLVMGetOperand(x, 0);
    return LLVMIsALoadInst(x) && width_of(x) <= 32 &&
           (width_of(x) == 8 || immediate(amount) == width_of(shift) - 8);
}

static Value hide_shifted(Unit *unit, const Operation *op) {
    Value x = emit_hidden(unit, LLVMIsALoadInst(op->x) ?: LLVMGetOperand(op->x, 0));

    return emit_shl(unit, emit_resize(unit, x, width_of(op->x), LLVMIsASExtInst(op->x)), op->y);
}

Value emit_hiding_operand(Unit *unit, Value instruction, unsigned operand) {
    Value copy = LLVMInstructionClone(instruction);

    LLVMSetOperand(copy, operand, emit_hidden(unit, LLVMGetOperand(instruction, operand)));
    LLVMInsertIntoBuilder(unit->builder, copy);
    return copy;
}

Value hide_result(Unit *unit, const Operation *op) {
    return emit_hidden(unit, emit_again(unit, op));
}

/* LLVM's optimiser may narrow a number that is also a lane's index, and leave poison there. */
static bool may_lose_index(Unit *unit, Value instruction) {
    Value index = LLVMGetOperand(instruction, LLVMGetNumOperands(instruction) - 1);

    return unit->backend == BACKEND_LLVM && !LLVMIsAConstant(index) && !is_assembly(index);
}

static Value hide_index(Unit *unit, const Operation *op) {
    Value index = emit_opaque(unit, emit_resize(unit, op->z ?: op->y, 32, false));

    return op->z ? LLVMBuildInsertElement(unit->builder, op->x, op->y, index, "")
                 : LLVMBuildExtractElement(unit->builder, op->x, index, "");
}

const Rule hiding_rules[] = {
    {NULL, hide_load, RULE_CORE, .opcode = LLVMLoad, .applies = may_lose_mask},
    {NULL, hide_load, RULE_CORE, .opcode = LLVMLoad, .applies = may_join_halves},
    {NULL, hide_load, RULE_CORE, .opcode = LLVMLoad, .applies = may_lose_sign_bits},
    {NULL, hide_result, RULE_CORE, .opcode = LLVMBitCast, .applies = may_lose_sign_bits},
    {NULL, hide_load, RULE_CORE, .opcode = LLVMLoad, .applies = may_be_half_of_word},
    {NULL, hide_result, RULE_CORE, .opcode = LLVMBitCast, .applies = may_be_half_of_word},
    {NULL, hide_result, RULE_CORE, .opcode = LLVMPtrToInt, .applies = may_lose_sign_bits},
    {NULL, hide_bits, RULE_CORE, .opcode = LLVMStore, .applies = stores_misaligned_real},
    {NULL, hide_bits, RULE_CORE, .opcode = LLVMStore, .applies = shows_halves},
    {NULL, hide_bits, RULE_CORE, .opcode = LLVMStore, .applies = may_cut_load},
    {NULL, hide_bits, RULE_CORE, .opcode = LLVMBitCast, .applies = shows_halves},
    {NULL, hide_bits, RULE_CORE, .opcode = LLVMBitCast, .applies = makes_halves},
    {NULL, hide_shifted, RULE_CORE, .opcode = LLVMShl, .applies = lifts_first_byte},
    {NULL, hide_index, RULE_ALWAYS, .opcode = LLVMInsertElement, .applies = may_lose_index},
    {NULL, hide_index, RULE_ALWAYS, .opcode = LLVMExtractElement, .applies = may_lose_index},
    {0},
};
