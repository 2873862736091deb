/*
 * From sm_100, libNVVM compares two addresses by their base and index, and forgets their strides.
 * So it takes `words[i + 1]` for the neighbour of `pairs[i]`, and makes one access of both. Where
 * one object is indexed by several strides, all but the first get a base of their own.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/foresight.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* Rows and their elements have different strides, but never the same base. */
#define MAX_LEVELS 4

typedef struct Strides {
    uint64_t first[MAX_LEVELS];
} Strides;

typedef struct Survey {
    Unit *unit;
    Map objects;   /* to their Strides */
    Map variables; /* likewise, for one function: kernels give shared memory different types */
} Survey;

/* How many of its indexes are not constant, and the stride of the last of those. */
static unsigned count_indexes(const Unit *unit, Value gep, uint64_t *stride) {
    unsigned count = 0;
    Type type = NULL;

    for (int i = 1; i < LLVMGetNumOperands(gep); i++)
        if (!gep_step(unit, gep, i, &type, &(uint64_t){0})) {
            *stride = size_of(unit, type);
            count++;
        }
    return count;
}

static bool is_first_stride(Survey *survey, Value object, unsigned level, uint64_t stride) {
    Arena *arena = survey->unit->arena;
    MapValue *slot =
        map_slot(arena, LLVMIsAConstant(object) ? &survey->variables : &survey->objects, object);
    Strides *strides = slot->pointer = slot->pointer ?: arena_new(arena, Strides, 1);
    uint64_t *first = &strides->first[MIN(level, MAX_LEVELS - 1)];

    *first = *first ?: stride;
    return *first == stride;
}

/* Unlike a move of the address, this leaves its space and its object in sight. */
static void shift_by_zero(Unit *unit, Value gep) {
    uint64_t stride = 0;

    count_indexes(unit, gep, &stride);
    LLVMPositionBuilderBefore(unit->builder, gep);

    Value zero = emit_sub(unit, emit_opaque(unit, number64(unit, stride)), number64(unit, stride));

    LLVMSetOperand(gep, 0, emit_offset(unit, LLVMGetOperand(gep, 0), zero));
}

/* Goes back to the objects that it may lie in, and counts the indexes on the way to each. */
static bool has_another_stride(Survey *survey, Value gep) {
    uint64_t stride = 0;
    unsigned levels[MAX_FINDINGS] = {count_indexes(survey->unit, gep, &stride) - 1};
    Findings bases = {.count = 1, .items = {LLVMGetOperand(gep, 0)}};
    Foresight search = {0};
    bool is_first = true;

    for (unsigned i = 0; stride && i < bases.count; i++) {
        Value base = bases.items[i];
        unsigned level = levels[i], known = bases.count;

        if (LLVMIsAGetElementPtrInst(base))
            level += count_indexes(survey->unit, base, &(uint64_t){0});
        if (underlying_object(base) != base)
            findings_add(&bases, LLVMGetOperand(base, 0));
        else
            add_sources(&search, base, &bases);
        if (bases.count == known && bases.count < MAX_FINDINGS)
            is_first &= is_first_stride(survey, base, level, stride);
        while (known < bases.count)
            levels[known++] = level;
    }
    return !is_first;
}

int rewrite_strides(Unit *unit) {
    Survey survey = {unit};
    Values found = {0};

    if (!is_modern_reader(unit))
        return 0;
    function_foreach (function, unit->module) {
        survey.variables = (Map){0};
        instruction_foreach (gep, function)
            if (LLVMIsAGetElementPtrInst(gep) && has_another_stride(&survey, gep))
                *array_push(unit->arena, &found) = gep;
    }
    array_foreach (gep, &found)
        shift_by_zero(unit, *gep);
    return found.count > 0;
}
