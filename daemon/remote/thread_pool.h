#pragma once

/*
 * A queue of errands, and the threads that run them, each with its own connection to the store.
 * libuv's pool will not do: a slow server would keep its threads from the disk. Threads start when
 * they are first needed. All calls are for the loop's thread.
 */

#include <uv.h>

#include "cache/remote/store.h"
#include "protocol/base/list.h"

typedef struct Crew Crew;
typedef struct Errand Errand;

struct Errand {
    List link;
    int (*run)(Errand *errand, Store *store); /* on a thread */
    void (*done)(Errand *errand);             /* later, on the loop */
    Address address;

    int result; /* -ECANCELED if it never ran */
    uint64_t took_usec;
    char problem[STORE_PROBLEM_SIZE];
};

/* Gets each finished errand, and calls its `done`. */
typedef void CrewReport(void *context, Errand *errand);

Crew *crew_new(uv_loop_t *loop, const StoreConfig *config, size_t max_threads, CrewReport *report,
               void *context);
/* For the daemon's end: an errand that is running is left to it, and never reported. Takes NULL. */
void crew_close(Crew *crew);

void crew_send(Crew *crew, Errand *errand);
/* Cancels the errands that have not started. */
void crew_cancel_waiting(Crew *crew);
