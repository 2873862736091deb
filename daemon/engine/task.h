#pragma once

/*
 * The one way in which work gets done: key, look up, join, queue, run, store.
 *
 * A StepRequest asks for one step's result. Those with the same domain and key wait on one Task,
 * which asks the disk, then the remote store, then the executor. It is the requests that stand in
 * the queue, so a task runs at the earliest turn of any who wait for it. A task that nobody waits
 * for any more is cancelled.
 */

#include "daemon/engine/engine.h"
#include "daemon/engine/recipe.h"
#include "daemon/engine/user.h"

typedef struct Task Task;

/* On whose behalf steps are requested: as a rule, one plan. */
typedef struct Requester {
    Engine *engine;
    User *user;
    char domain[DOMAIN_SIZE];
    Toolkit *toolkit;
    Priority priority;
    uint64_t batch;
    bool has_had_a_turn;

    /*
     * Some of its requests have ended: with a result, or without because a tool changed. It is told
     * once for all that ended in a round of the loop. Unlink `due` to call that off.
     */
    void (*wake)(struct Requester *requester, bool tool_changed);
    List due;
    bool tool_changed;
    List held; /* the tasks that were bequeathed to it */
} Requester;

void requester_init(Requester *requester, Engine *engine, User *user, const char *domain,
                    void (*wake)(Requester *requester, bool tool_changed));

/* Zero has not been started. */
typedef struct StepRequest {
    Requester *requester;
    Task *task;
    List link;
    QueueEntry entry;
    Artifacts inputs;
    Step step;
    Digest key;

    Result *result;
    CacheUse use;
} StepRequest;

/*
 * Sets the result at once if it is in memory. Otherwise the requester is woken later, and the
 * request borrows the recipe's inputs.
 */
void step_request_start(StepRequest *request, Requester *requester, const Recipe *recipe);
void step_request_deinit(StepRequest *request);
/* Whether its job has been running for some seconds. The requester is woken when that begins. */
bool step_request_is_slow(const StepRequest *request);

/*
 * If its job is running, that goes on after the request has left, until the heir has had the chance
 * to join it and calls requester_release(). So that the held jobs cannot keep the heir from finding
 * out what it needs, its planning may take one place more than the executor has.
 */
void step_request_bequeath(StepRequest *request, Requester *heir);
/* Passes on what was bequeathed to it. */
void requester_bequeath(Requester *requester, Requester *heir);
void requester_release(Requester *heir);
