#pragma once

/* A worker's life, the same for both executables: set up, enter the sandbox, run jobs. */

#include "daemon/worker/job.h"
#include "daemon/worker/sandbox/sandbox.h"

typedef struct Service {
    SandboxProfile profile;
    StepFunction *steps[STEP_COUNT];
    /* Optional. Runs once, before the sandbox closes. */
    void (*load)(const WorkerSetup *setup, Arena *arena);
    /* Optional. Runs while no job waits, until it returns false. */
    bool (*warm_up)(Job *job);
} Service;

/* Returns the process's exit status. */
int serve(const Service *service);
/* The same for one job on a farm, which comes and goes as files. */
int serve_once(const Service *service);
/* Answers the job in hand with memory_limit. */
_Noreturn void serve_exit_exhausted(void);
