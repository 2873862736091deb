#include "daemon/worker/ir/rewrite/call/passing.h"

#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/symbols.h"

/* ptxas takes no more for a parameter. */
#define MAX_ALIGNMENT 128U
/* LLVM 7 declares no less for `byval`, except in the prototype of an indirect call. */
#define MIN_BYVAL_ALIGNMENT 4U
/* In bytes. */
#define LARGE_ARGUMENT 512

static unsigned attribute_number(Value holder, LLVMAttributeIndex index, const char *name) {
    LLVMAttributeRef attribute = attribute_at(holder, index, name);

    return attribute ? LLVMGetEnumAttributeValue(attribute) : 0;
}

/* A member without bytes gives a structure its alignment. */
static Type aligned_aggregate(Unit *unit, Type stored, unsigned alignment) {
    bool aligned = alignment_of(unit, stored) >= alignment;

    if (aligned && is_aggregate(stored))
        return stored;

    Type word = alignment <= 8 ? integer_type(unit, 8 * alignment)
                               : LLVMVectorType(integer_type(unit, 32), alignment / 4);

    return LLVMStructTypeInContext(unit->context, (Type[]){stored, LLVMArrayType2(word, 0)},
                                   aligned ? 1 : 2, false);
}

static void pass_as_bytes(Unit *unit, Passing *passing, Type type, unsigned alignment) {
    alignment = alignment_at(MIN(alignment, MAX_ALIGNMENT), size_of(unit, type));
    passing->stored = storage_type(unit, type, alignment);
    passing->passed = aligned_aggregate(unit, passing->stored, alignment);
}

static bool has_only_known_callers(Value function) {
    if (!LLVMIsAFunction(function) || !is_internal(function) || is_address_taken(function))
        return false;
    use_foreach (use, function)
        if (LLVMIsACallInst(LLVMGetUser(use)) &&
            LLVMGetCalledFunctionType(LLVMGetUser(use)) != LLVMGlobalGetValueType(function))
            return false;
    return true;
}

static unsigned byval_alignment(Unit *unit, Value holder, unsigned parameter) {
    return attribute_number(holder, parameter + 1, "align")
               ?: alignment_of(unit, byval_type(holder, parameter));
}

static void pass_by_value(Unit *unit, Passing *passing, Value holder, unsigned parameter) {
    Type type = byval_type(holder, parameter);

    passing->kind = PASS_CONTENTS;
    passing->alignment = byval_alignment(unit, holder, parameter);
    pass_as_bytes(unit, passing, type, passing->alignment);
    if (!size_of(unit, type)) {
        passing->passed = LLVMArrayType2(integer_type(unit, 8), 1);
    } else if (size_of(unit, type) > LARGE_ARGUMENT) {
        passing->kind = has_only_known_callers(holder) ? PASS_ADDRESS : PASS_BYVAL;
        passing->passed = passing->own;
    }
}

static bool is_scalar(const Unit *unit, Type type) {
    return !is_aggregate(type) && lane_type(type) == type && !is_short_float(type) &&
           size_of(unit, type) <= 8;
}

/* Back ends declare one with 32 bits on one side of a call, and with 64 on the other. */
static bool is_short_pointer(const Unit *unit, Type type) {
    return type_is(type, LLVMPointerTypeKind) && size_of(unit, type) < 8;
}

Passing passing_of(Unit *unit, Type type, Value holder, LLVMAttributeIndex index) {
    Passing passing = {type, type, type, .is_signed = attribute_at(holder, index, "signext")};

    if (index != LLVMAttributeReturnIndex && byval_type(holder, index - 1)) {
        if (!LLVMIsAFunction(holder) || !is_kernel(holder))
            pass_by_value(unit, &passing, holder, index - 1);
    } else if (!LLVMTypeIsSized(type) || type_is(type, LLVMScalableVectorTypeKind)) {
        return passing;
    } else if (!size_of(unit, type)) {
        passing.passed = integer_type(unit, 8);
    } else if (!is_scalar(unit, type)) {
        pass_as_bytes(unit, &passing, type,
                      attribute_number(holder, index, "alignstack") ?: alignment_of(unit, type));
    } else if (integer_bits(type) || is_short_pointer(unit, type)) {
        /* Also an i1, of which the old reader can take too many bits. */
        passing.passed = passing.stored = integer_type(unit, 8 * size_of(unit, type));
    }
    return passing;
}

static unsigned slot_alignment(const Passing *passing) {
    return MAX(MIN(passing->alignment, MAX_ALIGNMENT), MIN_BYVAL_ALIGNMENT);
}

static Value emit_copy(Unit *unit, const Passing *passing, Value original, unsigned alignment) {
    Value copy = emit_variable(unit, passing->stored);

    LLVMSetAlignment(copy, alignment);
    LLVMBuildMemCpy(unit->builder, copy, alignment, original,
                    MIN(passing->alignment, MAX_ALIGNMENT),
                    number64(unit, size_of(unit, passing->stored)));
    return emit_cast(unit, LLVMAddrSpaceCast, copy, passing->own);
}

Value emit_passed(Unit *unit, const Passing *passing, Value value) {
    if (passing->kind == PASS_BYVAL && slot_alignment(passing) > passing->alignment)
        return emit_copy(unit, passing, value, slot_alignment(passing));
    if (passing->passed == passing->own)
        return value;
    if (!size_of(unit, passing->stored))
        return LLVMConstNull(passing->passed);
    if (!is_aggregate(passing->passed))
        return emit_resize(unit, emit_bits_of(unit, value), integer_bits(passing->passed),
                           passing->is_signed);

    Value stored = passing->kind == PASS_CONTENTS
                       ? emit_load(unit, passing->stored, value, passing->alignment)
                       : emit_to_storage(unit, value, passing->stored);

    if (passing->passed == passing->stored)
        return stored;
    return LLVMBuildInsertValue(unit->builder, LLVMGetUndef(passing->passed), stored, 0, "");
}

static Value emit_unwrapped(Unit *unit, const Passing *passing, Value passed) {
    if (!size_of(unit, passing->stored))
        return LLVMGetUndef(passing->stored);
    return passing->passed == passing->stored ? passed : emit_member(unit, passed, 0);
}

static Value emit_stored_contents(Unit *unit, const Passing *passing, Value passed) {
    Value copy = emit_variable(unit, passing->stored);

    LLVMSetAlignment(copy, passing->alignment);
    emit_store(unit, emit_unwrapped(unit, passing, passed), copy, passing->alignment);
    return emit_cast(unit, LLVMAddrSpaceCast, copy, passing->own);
}

Value emit_received(Unit *unit, const Passing *passing, Value passed) {
    if (passing->kind == PASS_CONTENTS)
        return emit_stored_contents(unit, passing, passed);
    if (passing->kind == PASS_ADDRESS ||
        (passing->kind == PASS_BYVAL && slot_alignment(passing) < passing->alignment))
        return emit_copy(unit, passing, passed, passing->alignment);
    if (passing->passed == passing->own)
        return passed;
    return emit_from_storage(unit, emit_unwrapped(unit, passing, passed), passing->own);
}

static void set_byval(Unit *unit, Value holder, LLVMAttributeIndex index, Type type,
                      unsigned alignment) {
    set_byval_type(unit, holder, index - 1, type);
    add_attribute(holder, index,
                  LLVMCreateEnumAttribute(unit->context, attribute_kind("align"), alignment));
}

void mark_byval(Unit *unit, const Passing *passing, Value holder, LLVMAttributeIndex index) {
    set_byval(unit, holder, index, passing->stored, slot_alignment(passing));
    remove_attribute(holder, LLVMAttributeFunctionIndex, "alwaysinline");
    add_attribute(holder, LLVMAttributeFunctionIndex, new_attribute(unit, "noinline"));
}

bool retype_kernel_parameter(Unit *unit, Value kernel, unsigned parameter) {
    Type own = byval_type(kernel, parameter);

    if (!own)
        return false;

    unsigned alignment = byval_alignment(unit, kernel, parameter);
    Type type = size_of(unit, own) ? storage_type(unit, own, alignment) : integer_type(unit, 8);

    set_byval(unit, kernel, parameter + 1, type, alignment);
    return type != own;
}
