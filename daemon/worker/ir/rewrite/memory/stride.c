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

/* A pointer that an address derives from, and how many indexes lie between them. */
typedef struct Base {
    Value pointer;
    unsigned level;
} Base;

typedef ARRAY(Base) Bases;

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

/* The objects that it may lie in, as far as variables and calls can be followed. */
static Bases objects_of(Unit *unit, Base start) {
    Bases bases = {0}, objects = {0};
    Map seen = {0};

    *array_push(unit->arena, &bases) = start;
    for (size_t i = 0; i < bases.count; i++) {
        Base base = bases.items[i];
        Values sources = sources_of(unit, base.pointer);

        if (LLVMIsAGetElementPtrInst(base.pointer))
            base.level += count_indexes(unit, base.pointer, &(uint64_t){0});
        if (underlying_object(base.pointer) != base.pointer)
            *array_push(unit->arena, &sources) = LLVMGetOperand(base.pointer, 0);
        if (sources.count == 0)
            *array_push(unit->arena, &objects) = base;
        array_foreach (source, &sources)
            if (set_add(unit->arena, &seen, *source))
                *array_push(unit->arena, &bases) = (Base){*source, base.level};
    }
    return objects;
}

static bool is_first_stride(Survey *survey, Base object, uint64_t stride) {
    Arena *arena = survey->unit->arena;
    MapValue *slot =
        map_slot(arena, LLVMIsAConstant(object.pointer) ? &survey->variables : &survey->objects,
                 object.pointer);
    Strides *strides = slot->pointer = slot->pointer ?: arena_new(arena, Strides, 1);
    uint64_t *first = &strides->first[MIN(object.level, MAX_LEVELS - 1)];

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

static bool has_another_stride(Survey *survey, Value gep) {
    uint64_t stride = 0;
    unsigned count = count_indexes(survey->unit, gep, &stride);
    bool is_first = true;

    if (stride == 0)
        return false;

    Bases objects = objects_of(survey->unit, (Base){LLVMGetOperand(gep, 0), count - 1});

    array_foreach (object, &objects)
        is_first &= is_first_stride(survey, *object, stride);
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
