#pragma once

/* Work that blocks, or takes long, runs on another thread. */

#include <uv.h>

typedef void OffloadFunction(void *context);

/* Runs `work` on one of libuv's few threads, and then `done` on the loop. */
void offload(uv_loop_t *loop, OffloadFunction *work, OffloadFunction *done, void *context);

/* Work that may never return, as on a file system that hangs. */
typedef struct RiskyWork {
    OffloadFunction *work, *done;
    /*
     * Called once, on the loop, when the work has had no CPU time for the whole time-out. From then
     * on it does not keep the loop alive, and `done` may follow or not.
     */
    OffloadFunction *stuck;
} RiskyWork;

/*
 * Gives the work a thread to itself. These threads last as long as the process, which is what the
 * death signal of a child that they start is tied to. `done` and `stuck` may be NULL.
 */
void offload_risky(uv_loop_t *loop, const RiskyWork *work, uint64_t timeout_ms, void *context);
