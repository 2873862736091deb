#pragma once

/*
 * A queue of operations, and the threads that run them, each with its own connection to the store.
 * libuv's pool will not do: a slow server would keep its threads from the disk. Threads start when
 * they are first needed. All calls are for the loop's thread.
 */

#include <uv.h>

#include "cache/remote/store.h"
#include "protocol/base/list.h"

typedef struct ThreadPool ThreadPool;
typedef struct RemoteOperation RemoteOperation;

struct RemoteOperation {
    List link;
    int (*run)(RemoteOperation *operation, Store *store); /* on a thread */
    void (*done)(RemoteOperation *operation);             /* later, on the loop */
    Address address;

    int result; /* -ECANCELED if it never ran */
    uint64_t took_usec;
    char problem[STORE_PROBLEM_SIZE];
};

/* Gets each finished operation, and calls its `done`. */
typedef void ThreadPoolReport(void *context, RemoteOperation *operation);

ThreadPool *thread_pool_new(uv_loop_t *loop, const StoreConfig *config, size_t max_threads,
                            ThreadPoolReport *report, void *context);
/* For the daemon's end: a running operation is left to it, and never reported. Takes NULL. */
void thread_pool_close(ThreadPool *pool);

void thread_pool_send(ThreadPool *pool, RemoteOperation *operation);
/* Cancels the operations that have not started. */
void thread_pool_cancel_waiting(ThreadPool *pool);
