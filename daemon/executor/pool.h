#pragma once

/*
 * The pool gives a job to a worker process that suits it, starting one if need be, and keeps fresh
 * ones warm for the jobs to come. A worker belongs to one toolkit from birth and to one trust
 * domain from its first job. How many jobs run at once is the queue's business.
 */

#include "daemon/config/config.h"
#include "daemon/executor/result.h"
#include "daemon/executor/scratch.h"
#include "daemon/toolkit/toolkit.h"

typedef struct Worker Worker;

typedef enum Ending {
    ENDING_ANSWERED,
    ENDING_FAULTED, /* a segmentation fault, an abort or their like: the input's doing */
    ENDING_DIED,    /* killed from outside, or gone for no known reason */
    ENDING_FAILED,  /* past a limit, or no worker to be had: not worth another try */
} Ending;

/* Lent for the length of the callback. */
typedef struct Outcome {
    Ending ending;
    Blob *frame;      /* when answered: the result, which result_check() has passed */
    JobResult meta;   /* its metadata, or else what went wrong */
    Bytes last_words; /* what the worker printed */
} Outcome;

typedef struct Assignment {
    Toolkit *toolkit;
    const char *domain;
    Step step;
    Frame frame;
    Blob **owners; /* of the frame's blobs */
    bool spoils_worker;
    void (*done)(struct Assignment *assignment, const Outcome *outcome);

    Worker *worker;
    uint64_t started_usec; /* 0 while the worker is starting */
} Assignment;

typedef struct Pool {
    uv_loop_t *loop;
    const Config *config;
    List workers; /* least recently used first */
    Scratch scratch;
    uv_timer_t watch;
    uv_signal_t child_exited;
    Toolkit *favourite; /* what to keep workers warm for */
    bool stopping;

    /* Told of every worker that became ready or failed to. */
    void (*on_ready)(struct Pool *pool, const WorkerReady *ready);
} Pool;

void pool_init(Pool *pool, uv_loop_t *loop, const Config *config);
/* Ends all workers. The loop runs until they have gone, and then pool_deinit() may follow. */
void pool_stop(Pool *pool);
void pool_deinit(Pool *pool);
/* Workers end once they are idle, so that new ones get the new settings. */
void pool_reconfigure(Pool *pool, const Config *config);

/* NULL starts no more until a job needs one. */
void pool_keep_warm(Pool *pool, Toolkit *toolkit);
/* False while the domain's one driver worker is taken. */
bool pool_can_run(const Pool *pool, const Assignment *assignment);
/* `done` is called once, maybe before this returns, unless the assignment is cancelled. */
void pool_run(Pool *pool, Assignment *assignment);
void pool_cancel(Assignment *assignment);

static inline bool step_needs_driver(Step step) {
    return step == STEP_PROBE || step == STEP_JIT;
}
