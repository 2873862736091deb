#pragma once

/* One worker process as the pool sees it. Nothing that it sends is believed unchecked. */

#include "daemon/executor/pool.h"
#include "daemon/util/channel.h"

typedef enum WorkerState { WORKER_STARTING, WORKER_IDLE, WORKER_BUSY, WORKER_ENDING } WorkerState;

struct Worker {
    List link;
    Pool *pool;
    Channel channel;
    WorkerState state;
    uint64_t since_usec;

    pid_t pid;
    int output;
    Buffer last_words;
    char *scratch;

    Toolkit *toolkit;
    char domain[DOMAIN_SIZE]; /* empty until its first job */
    bool for_driver, retiring, was_ready, ended_by_us, channel_closed;
    uint32_t jobs;
    Assignment *assignment;
};

int worker_new(Worker **worker, Pool *pool, Toolkit *toolkit, bool for_driver);
void worker_assign(Worker *worker, Assignment *assignment);
/* Kills it with all that it started. It frees itself when it has gone. */
void worker_end(Worker *worker);
/* Enforces the limits on time and memory, and ends it if it has been idle for too long. */
void worker_watch(Worker *worker);
/* After SIGCHLD. */
void worker_reap(Worker *worker);

/* What the pool does when a worker has become ready or has gone. */
void pool_on_worker_change(Pool *pool);
