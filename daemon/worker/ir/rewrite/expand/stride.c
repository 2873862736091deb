/*
 * From sm_100, libNVVM compares two addresses by their base and index, and forgets their strides.
 * So it takes `words[i + 1]` for the neighbour of `pairs[i]`, and makes one access of both. Where
 * one object is indexed by several strides, all but the first get a base of their own.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/rewrite/value/foresight.h"

/* Rows and their elements have different strides, but never the same base. */
#define MAX_LEVELS 4

typedef struct Strides {
    uint64_t first[MAX_LEVELS];
} Strides;

typedef struct Survey {
    Unit *unit;
    Map objects; /* to their Strides */
    Map own;     /* likewise, the variables of one kernel: others give shared memory other types */
    bool is_in_kernel;
    Values found;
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
    const Strides *common = map_get(&survey->objects, object).pointer;
    bool is_own = survey->is_in_kernel && LLVMIsAConstant(object);
    MapValue *slot = map_slot(arena, is_own ? &survey->own : &survey->objects, object);
    Strides *strides = slot->pointer = slot->pointer ?: arena_new(arena, Strides, 1);

    level = MIN(level, MAX_LEVELS - 1);
    if (!strides->first[level])
        strides->first[level] = (common ? common->first[level] : 0) ?: stride;
    return strides->first[level] == stride;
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
    Foresight search = {survey->unit};
    bool is_first = true;

    for (unsigned i = 0; stride && i < bases.count; i++) {
        Value base = bases.items[i];
        unsigned level = levels[i], known = bases.count;

        if (LLVMIsAGetElementPtrInst(base))
            level += count_indexes(survey->unit, base, &(uint64_t){0});
        if (underlying_object(base) != base || LLVMIsAIntToPtrInst(base) ||
            LLVMIsAPtrToIntInst(base))
            findings_add(&bases, LLVMGetOperand(base, 0));
        else
            add_sources(&search, base, &bases);
        if (bases.count == known && bases.count < MAX_FINDINGS)
            is_first &= is_first_stride(survey, base, level, stride);
        while (known < bases.count)
            levels[known++] = level;
    }
    return !is_first || search.is_unsure || bases.count == MAX_FINDINGS;
}

static void survey_functions(Survey *survey, bool kernels) {
    survey->is_in_kernel = kernels;
    function_foreach (function, survey->unit->module) {
        if (is_kernel(function) != kernels)
            continue;
        survey->own = (Map){0};
        instruction_foreach (gep, function)
            if (LLVMIsAGetElementPtrInst(gep) && has_another_stride(survey, gep))
                *array_push(survey->unit->arena, &survey->found) = gep;
    }
}

int rewrite_strides(Unit *unit) {
    Survey survey = {unit};

    if (!is_modern_reader(unit))
        return 0;
    survey_functions(&survey, false); /* first, since any kernel may inline them */
    survey_functions(&survey, true);
    array_foreach (gep, &survey.found)
        shift_by_zero(unit, *gep);
    return survey.found.count > 0;
}
