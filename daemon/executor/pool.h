#pragma once

/*
 * The local executor. It gives a job to a worker process that suits it, starting one if need be,
 * and keeps fresh ones warm for the jobs to come. A worker belongs to one toolkit from birth and to
 * one trust domain from its first job. How many jobs run at once is the queue's business.
 */

#include "daemon/executor/executor.h"

/* Told of every worker that became ready or failed to. */
typedef void WorkerReadyCallback(void *context, const WorkerReady *ready);

Executor *pool_new(uv_loop_t *loop, const Config *config, WorkerReadyCallback *on_ready,
                   void *context);
