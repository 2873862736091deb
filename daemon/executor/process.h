#pragma once

/* One worker process as the pool sees it. Nothing that it sends is believed unchecked. */

#include "daemon/executor/launch.h"
#include "daemon/executor/pool.h"
#include "daemon/util/channel.h"

#define LAUNCH_IS_STUCK                                                                            \
    "cannot start a worker: the file system of its program or of TMPDIR does not answer"

typedef struct Pool {
    Executor executor;
    uv_loop_t *loop;
    const Config *config;
    List workers; /* least recently used first */
    size_t stuck_launches;
    uv_timer_t watch;
    uv_signal_t child_exited;
    Toolkit *favourite; /* what to keep workers warm for */
    bool stopping;

    WorkerReadyCallback *on_ready;
    void *context;
} Pool;

typedef enum WorkerState {
    WORKER_LAUNCHING, /* a thread makes its process, and it has no channel yet */
    WORKER_STARTING,
    WORKER_IDLE,
    WORKER_BUSY,
    WORKER_ENDING,
} WorkerState;

typedef struct Worker {
    List link;
    Pool *pool;
    Channel channel;
    WorkerState state;
    uint64_t since_usec;

    Launch launch;
    pid_t pid; /* 0 until it has been launched */
    Buffer stderr_tail;

    Toolkit *toolkit;
    char domain[DOMAIN_SIZE]; /* empty until its first job */
    bool for_driver, retiring, was_ready, ended_by_us, channel_closed, is_launch_stuck;
    bool was_waiting; /* it was ready before its job came */
    uint32_t jobs;
    Job *job;
} Worker;

/* A failure to start is reported later, to the pool and to the job. */
Worker *worker_new(Pool *pool, Toolkit *toolkit, bool for_driver, const char *visible_devices);
void worker_assign(Worker *worker, Job *job);
/* Kills it with all that it started. It frees itself when it has gone. */
void worker_end(Worker *worker);
/* Enforces the limits on time and memory, and ends it if it has been idle for too long. */
void worker_watch(Worker *worker);
/* After SIGCHLD. */
void worker_reap(Worker *worker);

/* What the pool does when a worker has become ready or has gone. */
void pool_on_worker_change(Pool *pool);
/* Gives the job to a worker that is started for it. */
void pool_run_on_new_worker(Pool *pool, Job *job);
