#pragma once

/* One job as an action of the farm, from its upload to its result. It runs on a thread of its own.
 */

#include <stdatomic.h>

#include "daemon/executor/executor.h"
#include "daemon/executor/farm/tool_tree.h"

typedef struct Action {
    /* The loop sets these before the thread starts. */
    GrpcChannel *channel;
    const FarmConfig *config;
    ToolTree *tree;
    Step step;
    Frame frame; /* the job's */
    WorkerSetup setup;
    uint64_t patience_ms; /* for the run itself, once the farm has begun it */
    Arena arena;

    atomic_bool is_executing;

    /* The thread's results. */
    int error;    /* channel->problem says more */
    Blob *result; /* result_check() has passed it */
    JobResult meta;
    uint64_t step_usec, uploaded;
    bool uploaded_tools;
} Action;

void action_run(Action *action);
/* Blocks. Whether the farm answers, and offers to execute. */
int farm_ask_capabilities(GrpcChannel *channel, const char *instance);
