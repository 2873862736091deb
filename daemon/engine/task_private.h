#pragma once

/* What the engine's files share. */

#include "daemon/engine/crash.h"
#include "daemon/engine/task.h"
#include "daemon/toolkit/check.h"

typedef enum TaskState {
    TASK_ON_THREAD, /* reading or writing the disk, or checking its tools */
    TASK_FETCHING,
    TASK_QUEUED,
    TASK_CLAIMING, /* has its turn, and asks for the cluster's lease */
    TASK_WAITING,  /* for the daemon that has the lease */
    TASK_RUNNING,
    TASK_ENDED,
} TaskState;

/* Where a task that has its turn runs. */
typedef enum TaskPlace { AT_HOME, AT_FARM, AT_BOTH } TaskPlace;

struct Task {
    TableNode node;
    Engine *engine;
    Arena arena;
    TaskState state;
    Address address;
    uint64_t input_size;
    List requests;

    Job job;
    User *runner;      /* whose turn it has */
    Priority priority; /* of that turn */
    Turn kept;         /* while it is on a thread, if the share is set */
    Deaths deaths;
    JobOutcome outcome; /* a copy, while the tools are checked */
    ToolkitWaiter checked;
    List held;        /* in its heir's list, while it runs on for nobody */
    uv_timer_t timer; /* to ask for the lease again, or to call it slow */
    bool is_slow;

    TaskPlace place;
    Job action; /* the farm's copy of the job */
    List away;  /* in the engine's list, while the farm has that */

    const char *space; /* its remote namespace, if it has one */
    RemoteCall *call;
    RemoteLease *lease;
    uint64_t waiting_since_ms;

    uint64_t worker_usec;
    bool is_cacheable;
};

static inline bool step_is_cached(Step step) {
    return !step_table[step].is_query;
}

Task *task_find_or_new(const Requester *requester, const Recipe *recipe, const Address *address);
/* 0 if no such step has run yet. */
uint64_t task_expected_usec(const Task *task);
/* False if none is queued, or the executor has no room. */
bool task_start_next(Engine *engine);
void task_enqueue(Task *task);
void task_run(Task *task);
/* Gives its place at the workers back, and charges the user for it. */
void task_end_turn(Task *task);
/* Stores a result that was made elsewhere, and answers with it. */
void task_adopt(Task *task, Blob *stored);
void task_cancel(Task *task);

/* task_request.c */
/* Takes it off its task. Without a result, a tool has changed. */
void step_request_finish(StepRequest *request, Result *result, CacheUse use);
void requester_wake_later(Requester *requester);
/* Takes it from its heir, if it has one. */
void task_unhold(Task *task);

/* task_farm.c */
/* The next task that is to go there, or NULL. */
QueueEntry *task_take_for_farm(Engine *engine);
void task_send_to_farm(Task *task);
/* Cancels its action, if it has one. */
void task_leave_farm(Task *task);
/* False if no local worker is idle, or no action late. */
bool task_overtake_late_action(Engine *engine);

/* task_remote.c */
bool task_should_ask_remote(const Task *task);
/* `state` is TASK_FETCHING or TASK_CLAIMING. */
void task_ask_remote(Task *task, TaskState state);
