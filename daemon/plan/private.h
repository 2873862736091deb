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

typedef struct ModulePart {
    StepRequest codegen, relabel, check, assemble;
} ModulePart;

/* The steps from code to one cubin. */
typedef struct CubinSteps {
    Artifacts inputs;         /* of the link */
    StepRequest *assemblies;  /* for those that are PTX, where nvlink links */
    StepRequest link;         /* or whatever else makes the cubin */
    StepRequest merge, whole; /* for parts whose cubins cannot be joined */
} CubinSteps;

/* One try at a target, with one back end or none chosen. Without IR, it has no parts. */
typedef struct BackendAttempt {
    StepRequest prepare;
    ModulePart *parts;
    size_t part_count;
    CubinSteps cubin;
} BackendAttempt;

/* The work for one architecture. */
typedef struct Target {
    const char *arch; /* NULL until an input tells */
    BackendAttempt first, unsplit, second, *attempt;
    Artifact cubin;
} Target;

#define ONLY(artifact) ((Artifacts){.items = (Artifact[]){artifact}, .count = 1})

static inline bool is_new(const StepRequest *step) {
    return !step->requester;
}

void start_step(Plan *plan, StepRequest *step, JobSpec spec, Artifacts inputs);
/* Notes the result, if there is one yet, as the next that the answer is made of. */
PlanState read_step(Plan *plan, const StepRequest *step);
/* Starts the step if it is new, and reads it. */
PlanState take_step(Plan *plan, StepRequest *step, JobSpec spec, Artifacts inputs);
Artifact as_input(const Artifact *output, InputKind kind);
/* By its name in the table of steps. */
Artifact output_of(const StepRequest *step, const char *name, InputKind kind);
/* For work that runs side by side: a failure counts only once all before it has ended. */
PlanState gather(PlanState earlier, PlanState next);

/* kind.c */
bool wants_machine_code(const Plan *plan);
bool wants_ltoir(const Plan *plan);
bool is_relocatable(const Plan *plan);
bool is_split(const Plan *plan);
bool links_with_nvlink(const Plan *plan);
/* Whether the inputs are more than one module of code, and so need a device link. */
bool is_linked(const Plan *plan);

/* code.c */
PlanState compile_ir(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend);
Backend backend_of(const BackendAttempt *attempt);
JobSpec assembly_of(const Plan *plan, const Target *target);
bool was_rewritten(const BackendAttempt *attempt);
/* The parts' cubins for that kind, and else their code. */
Artifacts outputs_of_parts(Plan *plan, const BackendAttempt *attempt, InputKind kind);

/* `read_before` counts the results that were read before the target's. */
PlanState make_cubin(Plan *plan, Target *target, size_t read_before);
PlanState run_subcommand(Plan *plan);
PlanState run_targets(Plan *plan);
PlanState make_output(Plan *plan);
