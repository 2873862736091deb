/*
 * Loads and stores of structures and arrays become those of their members. Left whole, they hide
 * their vectors and odd integers from the rules for those, and a back end turns a large load and
 * its store into one copy at the place of the store, whatever was written in between.
 */

#include "daemon/worker/ir/rewrite/memory/aggregate.h"

#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* From this many bytes on, a back end makes that copy. */
#define COPIED_SIZE 128
/* Above this many, what is only moved or picked from stays out of registers. */
#define LARGE_SIZE 1024

Value inherit_access(Unit *unit, Value access, Value model) {
    static const char *const kinds[] = {"invariant.load", "nontemporal", "alias.scope", "noalias"};

    if (!model)
        return access;
    LLVMSetVolatile(access, LLVMGetVolatile(model));
    for (size_t i = 0; i < ARRAY_SIZE(kinds) && LLVMHasMetadata(model); i++) {
        unsigned kind = metadata_kind(unit, kinds[i]);

        LLVMSetMetadata(access, kind, LLVMGetMetadata(model, kind));
    }
    return access;
}

Value emit_member_loads(Unit *unit, Type type, Value pointer, unsigned alignment, Value model) {
    if (!is_aggregate(type))
        return inherit_access(unit, emit_load(unit, type, pointer, alignment), model);
    if (!size_of(unit, type))
        return LLVMGetUndef(type);

    Value *members = arena_new(unit->arena, Value, member_count(type));

    for (unsigned i = 0; i < member_count(type); i++) {
        uint64_t offset = member_offset(unit, type, i);

        members[i] =
            emit_member_loads(unit, member_type(type, i), emit_field_address(unit, pointer, offset),
                              alignment_at(alignment, offset), model);
    }
    return emit_compose(unit, type, members);
}

void emit_member_stores(Unit *unit, Value value, Value pointer, unsigned alignment, Value model) {
    Type type = LLVMTypeOf(value);

    if (!is_aggregate(type)) {
        inherit_access(unit, emit_store(unit, value, pointer, alignment), model);
        return;
    }
    for (unsigned i = 0; size_of(unit, type) && i < member_count(type); i++) {
        uint64_t offset = member_offset(unit, type, i);

        emit_member_stores(unit, emit_member(unit, value, i),
                           emit_field_address(unit, pointer, offset),
                           alignment_at(alignment, offset), model);
    }
}

static bool is_needed_whole(Value load) {
    use_foreach (use, load) {
        Value user = LLVMGetUser(use);

        if (!LLVMIsAExtractValueInst(user) && (!LLVMIsAStoreInst(user) || LLVMGetVolatile(user)))
            return true;
    }
    return false;
}

static void load_instead(Unit *unit, Value extraction, Value copy) {
    Type type = LLVMTypeOf(LLVMGetOperand(extraction, 0));
    uint64_t offset = 0;

    for (unsigned i = 0; i < LLVMGetNumIndices(extraction); i++) {
        offset += member_offset(unit, type, LLVMGetIndices(extraction)[i]);
        type = member_type(type, LLVMGetIndices(extraction)[i]);
    }
    replace_instruction(extraction,
                        emit_member_loads(unit, type, emit_field_address(unit, copy, offset),
                                          alignment_at(LLVMGetAlignment(copy), offset), NULL));
}

static void copy_through_stack(Unit *unit, Value load) {
    Value size = number64(unit, size_of(unit, LLVMTypeOf(load)));
    Value copy = emit_variable(unit, LLVMTypeOf(load));
    unsigned alignment = LLVMGetAlignment(copy);

    LLVMBuildMemCpy(unit->builder, copy, alignment, LLVMGetOperand(load, 0), LLVMGetAlignment(load),
                    size);
    use_foreach (use, load) {
        Value user = LLVMGetUser(use);

        LLVMPositionBuilderBefore(unit->builder, user);
        if (LLVMIsAStoreInst(user))
            LLVMBuildMemCpy(unit->builder, LLVMGetOperand(user, 1), LLVMGetAlignment(user), copy,
                            alignment, size);
        else
            load_instead(unit, user, copy);
    }
}

static bool is_large(Unit *unit, Value access, Type type) {
    return size_of(unit, type) > LARGE_SIZE && !LLVMGetVolatile(access);
}

/* The stores of a load that goes through the stack are left with nothing to store. */
static void split_load(Unit *unit, Value load) {
    Type type = LLVMTypeOf(load);
    Value value = LLVMGetPoison(type);

    if (is_large(unit, load, type) && !is_needed_whole(load))
        copy_through_stack(unit, load);
    else
        value =
            emit_member_loads(unit, type, LLVMGetOperand(load, 0), LLVMGetAlignment(load), load);
    replace_instruction(load, value);
}

static void split_store(Unit *unit, Value store) {
    Value value = LLVMGetOperand(store, 0), pointer = LLVMGetOperand(store, 1);

    if (!is_large(unit, store, LLVMTypeOf(value)) || !(LLVMIsNull(value) || LLVMIsUndef(value)))
        emit_member_stores(unit, value, pointer, LLVMGetAlignment(store), store);
    else if (LLVMIsNull(value))
        LLVMBuildMemSet(unit->builder, pointer, number(integer_type(unit, 8), 0),
                        number64(unit, size_of(unit, LLVMTypeOf(value))), LLVMGetAlignment(store));
    LLVMInstructionEraseFromParent(store);
}

static Type accessed_type(Value access) {
    return LLVMTypeOf(LLVMIsALoadInst(access) ? access : LLVMGetOperand(access, 0));
}

/* libNVVM splits such an access itself, before it can make a copy of it. */
static bool is_short_and_local(Unit *unit, Value access) {
    return size_of(unit, accessed_type(access)) < COPIED_SIZE &&
           (LLVMIsAStoreInst(access) ||
            LLVMIsAAllocaInst(underlying_object(LLVMGetOperand(access, 0))));
}

static bool split_all(Unit *unit, Value function, LLVMOpcode opcode) {
    Values accesses = {0};
    bool changed = false;

    instruction_foreach (access, function)
        if (LLVMGetInstructionOpcode(access) == opcode && is_aggregate(accessed_type(access)))
            *array_push(unit->arena, &accesses) = access;
    array_foreach (access, &accesses) {
        changed |= !is_short_and_local(unit, *access);
        LLVMPositionBuilderBefore(unit->builder, *access);
        (opcode == LLVMLoad ? split_load : split_store)(unit, *access);
    }
    return changed;
}

int rewrite_aggregate_accesses(Unit *unit) {
    bool changed = false;

    function_foreach (function, unit->module) {
        changed |= split_all(unit, function, LLVMLoad);
        changed |= split_all(unit, function, LLVMStore);
    }
    return changed;
}
