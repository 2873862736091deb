#pragma once

/* One worker process as the pool sees it. Nothing that it sends is believed unchecked. */

#include "daemon/executor/pool.h"
#include "daemon/executor/scratch.h"
#include "daemon/util/channel.h"

typedef struct Pool {
    Executor executor;
    uv_loop_t *loop;
    const Config *config;
    List workers; /* least recently used first */
    Scratch scratch;
    uv_timer_t watch;
    uv_signal_t child_exited;
    Toolkit *favourite; /* what to keep workers warm for */
    bool stopping;

    WorkerReadyCallback *on_ready;
    void *context;
} Pool;

typedef enum WorkerState { WORKER_STARTING, WORKER_IDLE, WORKER_BUSY, WORKER_ENDING } WorkerState;

typedef struct Worker {
    List link;
    Pool *pool;
    Channel channel;
    WorkerState state;
    uint64_t since_usec;

    pid_t pid;
    int output;
    Buffer stderr_tail;
    char *scratch;

    Toolkit *toolkit;
    char domain[DOMAIN_SIZE]; /* empty until its first job */
    bool for_driver, retiring, was_ready, ended_by_us, channel_closed;
    uint32_t jobs;
    Job *job;
} Worker;

int worker_new(Worker **worker, Pool *pool, Toolkit *toolkit, bool for_driver);
void worker_assign(Worker *worker, Job *job);
/* Kills it with all that it started. It frees itself when it has gone. */
void worker_end(Worker *worker);
/* Enforces the limits on time and memory, and ends it if it has been idle for too long. */
void worker_watch(Worker *worker);
/* After SIGCHLD. */
void worker_reap(Worker *worker);

/* What the pool does when a worker has become ready or has gone. */
void pool_on_worker_change(Pool *pool);
