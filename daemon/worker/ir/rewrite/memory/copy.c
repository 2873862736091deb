/*
 * memmove and memcpy as loads and stores, for libNVVM. Its own memmove copies the tail last in
 * either direction, and compares only half of two addresses, or addresses in different spaces. Nor
 * is memcpy safe: its optimiser joins the two copies through a temporary into such a move.
 * LLVM's back end needs it only for memmove, where it takes two address spaces for disjoint.
 */

#include "daemon/worker/ir/rewrite/memory/copy.h"

#include <llvm-c/Transforms/PassBuilder.h>

#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* In bytes: the widest access, and the most that is held in registers at once. */
#define WIDEST_ACCESS 16U
#define SHORT_COPY 64
/* Up to this many accesses, a copy of a local variable has no loop, so that it can be optimised. */
#define MAX_UNROLLED 256

typedef struct Copy {
    Value to, from;
    unsigned alignment; /* of both */
    bool is_volatile, may_overlap;
} Copy;

static Copy copy_at(Unit *unit, Copy copy, Value offset) {
    Type byte = integer_type(unit, 8);

    copy.to = LLVMBuildInBoundsGEP2(unit->builder, byte, copy.to, &offset, 1, "");
    copy.from = LLVMBuildInBoundsGEP2(unit->builder, byte, copy.from, &offset, 1, "");
    return copy;
}

/* Loads all before it stores any, so the two ranges may overlap. */
static void emit_short_copy(Unit *unit, const Copy *copy, uint64_t start, uint64_t end) {
    if (start == end)
        return;

    unsigned alignment = alignment_at(copy->alignment, start), size = MIN(alignment, 8U);

    while (size > end - start)
        size /= 2;

    Value word = emit_load(unit, integer_type(unit, 8 * size),
                           emit_field_address(unit, copy->from, start), alignment);

    LLVMSetVolatile(word, copy->is_volatile);
    emit_short_copy(unit, copy, start + size, end);
    LLVMSetVolatile(emit_store(unit, word, emit_field_address(unit, copy->to, start), alignment),
                    copy->is_volatile);
}

/* Copies the bytes from `start` to `end`, in steps of the alignment. */
static void emit_loop(Unit *unit, Copy copy, Value start, Value end, bool downwards) {
    LLVMBasicBlockRef before = emit_block(unit), after = emit_block(unit);
    Value step = number64(unit, copy.alignment);
    Loop loop = {0};

    LLVMBuildCondBr(unit->builder, emit_icmp(unit, start, LLVMIntNE, end), before, after);
    LLVMPositionBuilderAtEnd(unit->builder, before);

    Value at = loop_variable(unit, &loop, downwards ? end : start);
    Value next = downwards ? emit_sub(unit, at, step) : emit_add(unit, at, step);

    copy = copy_at(unit, copy, downwards ? next : at);
    emit_short_copy(unit, &copy, 0, copy.alignment);
    loop_update(&loop, at, next);
    loop_until(unit, &loop, emit_icmp(unit, next, LLVMIntEQ, downwards ? start : end));
    LLVMBuildBr(unit->builder, after);
    LLVMPositionBuilderAtEnd(unit->builder, after);
}

static void emit_loops(Unit *unit, Copy words, Value size, bool downwards) {
    Value tail = emit_and(unit, size, number64(unit, -(uint64_t)words.alignment));
    Copy bytes = words;

    bytes.alignment = 1;
    if (downwards && words.alignment > 1)
        emit_loop(unit, bytes, tail, size, true);
    emit_loop(unit, words, number64(unit, 0), tail, downwards);
    if (!downwards && words.alignment > 1)
        emit_loop(unit, bytes, tail, size, false);
}

static Value emit_generic_address(Unit *unit, Value pointer) {
    return emit_bits_of(unit, emit_to_space(unit, pointer, SPACE_GENERIC));
}

static Value copy_body(Unit *unit, Value *parameters, const void *context) {
    Copy copy = *(const Copy *)context;
    Value size = parameters[2];

    copy.to = parameters[0];
    copy.from = parameters[1];
    if (copy.may_overlap) {
        LLVMBasicBlockRef downwards = emit_block(unit), upwards = emit_block(unit);
        Value to = emit_generic_address(unit, copy.to);
        Value distance = emit_sub(unit, to, emit_generic_address(unit, copy.from));

        LLVMBuildCondBr(unit->builder, emit_icmp(unit, distance, LLVMIntULT, size), downwards,
                        upwards);
        LLVMPositionBuilderAtEnd(unit->builder, downwards);
        emit_loops(unit, copy, size, true);
        emit_return(unit, NULL);
        LLVMPositionBuilderAtEnd(unit->builder, upwards);
    }
    emit_loops(unit, copy, size, false);
    return NULL;
}

static void emit_long_copy(Unit *unit, const Copy *copy, Value size) {
    const char *name =
        arena_printf(unit->arena, "%s_%u_%u_%u_%d", copy->may_overlap ? "move" : "copy",
                     space_of(copy->to), space_of(copy->from), copy->alignment, copy->is_volatile);

    emit_helper_call(unit, name, copy_body, copy, LLVMVoidTypeInContext(unit->context),
                     VALUES(copy->to, copy->from, emit_resize(unit, size, 64, false)));
}

static unsigned argument_alignment(Value call, unsigned argument) {
    LLVMAttributeRef alignment = attribute_at(call, argument + 1, "align");

    return alignment ? MIN(LLVMGetEnumAttributeValue(alignment), WIDEST_ACCESS) : 1;
}

static bool is_local(Value call) {
    return LLVMIsAAllocaInst(underlying_object(LLVMGetOperand(call, 0))) ||
           LLVMIsAAllocaInst(underlying_object(LLVMGetOperand(call, 1)));
}

void expand_copy(Unit *unit, Value call) {
    Copy copy = {
        .to = LLVMGetOperand(call, 0),
        .from = LLVMGetOperand(call, 1),
        .alignment = MIN(argument_alignment(call, 0), argument_alignment(call, 1)),
        .is_volatile = !LLVMIsNull(LLVMGetOperand(call, 3)),
        .may_overlap = LLVMIsAMemMoveInst(call),
    };
    Value count = LLVMGetOperand(call, 2);
    uint64_t size = LLVMIsAConstantInt(count) ? LLVMConstIntGetZExtValue(count) : UINT64_MAX;

    LLVMPositionBuilderBefore(unit->builder, call);
    if (size <= SHORT_COPY)
        emit_short_copy(unit, &copy, 0, size);
    else if (!copy.may_overlap && is_local(call) && size / MIN(copy.alignment, 8U) <= MAX_UNROLLED)
        for (uint64_t at = 0; at < size; at += WIDEST_ACCESS)
            emit_short_copy(unit, &copy, at, MIN(at + WIDEST_ACCESS, size));
    else
        emit_long_copy(unit, &copy, count);
    LLVMInstructionEraseFromParent(call);
}

/* The optimiser reads the constant in place of such a variable, and so does without the copy. */
static bool only_initialises(Unit *unit, Value call) {
    Value to = underlying_object(LLVMGetOperand(call, 0));
    Value from = underlying_object(LLVMGetOperand(call, 1));
    Trace trace = {0};

    if (!LLVMIsAAllocaInst(to) || !LLVMIsAGlobalVariable(from) || !LLVMIsGlobalConstant(from))
        return false;
    trace_address(unit, &trace, to);
    array_foreach (value, &trace.derived)
        use_foreach (use, *value)
            if (LLVMIsAStoreInst(LLVMGetUser(use)))
                return false;
    return true;
}

static bool needs_expansion(Unit *unit, Value call) {
    return LLVMIsAMemMoveInst(call) || (LLVMIsAMemCpyInst(call) && unit->backend == BACKEND_NVVM &&
                                        !only_initialises(unit, call));
}

/* LLVM 7 crashes when it cuts a copied word to an odd width, as for a half at its end. */
static void split_variables(Unit *unit, Value function) {
    if (!is_old_reader(unit) || wants_full_debug(unit) || has_nvvm_option(unit, "-opt=0"))
        return;

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();

    LLVMCantFail(LLVMRunPassesOnFunction(function, "sroa<preserve-cfg>", NULL, options));
    LLVMDisposePassBuilderOptions(options);
}

static bool expand_copies(Unit *unit, Value function) {
    bool changed = false, copies_variables = false;

    instruction_foreach (call, function) {
        if (!needs_expansion(unit, call))
            continue;
        copies_variables |= is_local(call);
        expand_copy(unit, call);
        changed = true;
    }
    if (copies_variables)
        split_variables(unit, function);
    return changed;
}

int rewrite_copies(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module)
        changed |= expand_copies(unit, function);
    return changed;
}
