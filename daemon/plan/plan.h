#pragma once

/*
 * A plan turns a request into steps. It is written as if every step were instant, and is simply run
 * again whenever one ends: each step has a slot that remembers it, and a run goes as far as the
 * results allow. Steps run side by side, but their results are read in one fixed order, so the log,
 * the failure that is reported and the choice of back end never depend on which ended first.
 */

#include "daemon/engine/task.h"

typedef enum PlanState { PLAN_DONE, PLAN_FAILED, PLAN_PENDING } PlanState;

typedef struct Plan {
    Requester requester;
    Arena arena;
    const CompileRequest *request;
    Artifacts inputs, ir, others; /* the request's: all, and by kind */
    bool uses_driver;

    struct Target *targets; /* one for each architecture */
    size_t target_count;
    StepRequest probe, merge, pack, embed, disassemble, subcommand;
    struct SplitCommand *split;
    ARRAY(StepRequest *) started;
    BytesList key_settings; /* the fields of those steps' keys, up to their inputs */
    const char *step;       /* the last that was started */

    /* What the last run read, in order, and what it came to. */
    ARRAY(const Result *) results;
    CompileReply reply;
    Artifact output, header;
    Artifacts files; /* a sub-command's, in their place */
} Plan;

/* The requester must be filled in. The plan borrows the request and the inputs. */
void plan_init(Plan *plan, const CompileRequest *request, const Artifacts *inputs);
void plan_deinit(Plan *plan);

/* Once it is not pending, `reply` lacks only what plan_report() adds. */
PlanState plan_run(Plan *plan);
/* Adds the cache's part, the diagnostics and the log. Returns the worker time behind the answer. */
uint64_t plan_report(Plan *plan, Buffer *log);
Progress plan_progress(const Plan *plan);

/* False while a step is pending that will tell which others there are. */
bool plan_has_fanned_out(const Plan *plan);
/* Before it is dropped: its running jobs go on until the heir releases them. */
void plan_bequeath(Plan *plan, Requester *heir);
