#pragma once

/* What the planner's files share. */

#include "daemon/plan/plan.h"

/* Passes on anything but PLAN_DONE. */
#define AWAIT(state)                                                                               \
    do {                                                                                           \
        PlanState awaited = (state);                                                               \
        if (awaited != PLAN_DONE)                                                                  \
            return awaited;                                                                        \
    } while (0)

typedef struct Part {
    Need codegen, assemble;
} Part;

/* One try at the request's IR, with one back end or none chosen. */
typedef struct Route {
    Need prepare;
    Part *parts;
    size_t part_count;
    const Result *failure; /* of its codegen, if the other back end may do better */
} Route;

/* The work for one architecture. */
typedef struct Lane {
    const char *arch; /* NULL until an input tells */
    Route first, second, *route;
    Need link;         /* or whatever else makes the cubin */
    Need merge, whole; /* for parts whose cubins cannot be joined */
    Artifact cubin;
} Lane;

#define ONLY(artifact) ((Artifacts){.items = (Artifact[]){artifact}, .count = 1})

static inline bool is_new(const Need *need) {
    return !need->asker;
}

void start_step(Plan *plan, Need *need, JobSpec spec, Artifacts inputs);
/* Notes the result, if there is one yet, as the next that the answer is made of. */
PlanState read_step(Plan *plan, const Need *need);
/* Starts the step if it is new, and reads it. */
PlanState take_step(Plan *plan, Need *need, JobSpec spec, Artifacts inputs);
Artifact output_of(const Need *need, size_t index, InputKind kind);

/* Whether the inputs are more than one module of code, and so need a device link. */
bool is_linked(const Plan *plan);
bool was_rewritten(const Route *route);
/* The parts' cubins for that kind, and else their code. */
Artifacts outputs_of_parts(Plan *plan, const Route *route, InputKind kind);

PlanState run_lanes(Plan *plan);
PlanState make_output(Plan *plan);
