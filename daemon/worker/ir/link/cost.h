#pragma once

/*
 * Estimates what libNVVM and ptxas will spend on a module's roots, in microseconds of CPU. It errs
 * on the low side: a function counts once however often it is inlined, and a loop however far it
 * is unrolled. What an optimiser removes at once is no work, so IR need not be optimised.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

typedef struct Cost {
    uint64_t work;    /* done again for each kernel that reaches the code */
    uint64_t reading; /* done once in each part that holds it */
} Cost;

typedef struct CostModel {
    Arena *arena;
    Map functions;
    ARRAY(struct CostNode *) pending;
    size_t walk;
    Cost sum;
} CostModel;

void cost_model_init(CostModel *model, const Unit *unit);
/* Sets the sum to zero. */
void cost_start(CostModel *model);
/* Adds to the sum all that the roots reach and that it does not hold yet. */
void cost_add(CostModel *model, const Values *roots);
