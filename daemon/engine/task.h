#pragma once

/*
 * The one way in which work gets done: key, look up, join, queue, run, store.
 *
 * A Need is one request's wish for one step's result. Needs with the same domain and key wait on
 * one Task, which asks the disk, then the remote store, then a worker. It is the needs that stand
 * in the queue, so a task runs at the earliest turn of any who wait for it. A task that nobody
 * waits for any more is cancelled.
 */

#include "daemon/daemon.h"
#include "daemon/engine/recipe.h"
#include "daemon/server/user.h"

typedef struct Task Task;

/* Who asks. */
typedef struct Asker {
    Daemon *daemon;
    User *user;
    char domain[DOMAIN_SIZE];
    Toolkit *toolkit;
    Priority priority;
    uint64_t batch;
    bool has_had_a_turn;

    /*
     * Some of its needs have ended: with a result, or without because a tool changed. It is told
     * once for all that ended in a round of the loop. Unlink `due` to call that off.
     */
    void (*wake)(struct Asker *asker, bool tool_changed);
    List due;
    bool tool_changed;
} Asker;

/* Zero has not been started. */
typedef struct Need {
    Asker *asker;
    Task *task;
    List link;
    Ticket ticket;
    Artifacts inputs;

    Result *result;
    CacheUse use;
} Need;

/*
 * Sets the result at once if it is in memory. Otherwise the asker is woken later, and the need
 * borrows the recipe's inputs.
 */
void need_start(Need *need, Asker *asker, const Recipe *recipe);
void need_deinit(Need *need);

/* Wakes the askers that are due, and starts queued tasks while there are free workers. */
void tasks_dispatch(Daemon *daemon);
