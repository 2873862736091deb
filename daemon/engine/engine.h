#pragma once

/*
 * The engine gets steps done: it has the tiers of the cache, the tasks in flight, the fair queue
 * and an executor. It knows nothing of who is connected. All of it belongs to the loop's thread,
 * but for the disk tier. task.h says how to ask it for a step.
 */

#include "cache/memory.h"
#include "cache/table.h"
#include "daemon/engine/disk_queue.h"
#include "daemon/engine/queue.h"
#include "daemon/executor/executor.h"
#include "daemon/remote/remote.h"

/* For what is only nice to remember. */
#define NOTE_LIMITS ((TierLimits){.bytes = 16 * MIB, .entries = 8192, .owner_bytes = 4 * MIB})

/* A running mean of what a step takes, to judge whether a store or a farm is worth the trip. */
typedef struct StepCost {
    uint64_t usec, input_size;
} StepCost;

typedef struct Engine {
    uv_loop_t *loop;
    const Config *config;

    MemoryTier *results; /* by key */
    MemoryTier *crashes; /* by user and key */
    DiskTier *disk;
    DiskQueue disk_queue;
    bool is_disk_failing;
    Remote *remote;

    Table tasks;
    size_t held_tasks; /* see step_request_bequeath() */
    List due_requesters;
    StepCost costs[STEP_COUNT];
    Queue queue;
    Executor *executor;

    Executor *farm; /* or NULL; see task_farm.c */
    List tasks_away;
    size_t actions, turns_at_farm;
} Engine;

/* Takes the executors, and borrows the rest. `farm` may be NULL, and without a URL `remote`. */
void engine_init(Engine *engine, uv_loop_t *loop, const Config *config, Executor *executor,
                 Executor *farm, Remote *remote);
/* The loop runs until the executor has ended, and then engine_deinit() may follow. */
void engine_stop(Engine *engine);
void engine_deinit(Engine *engine);

void engine_reconfigure(Engine *engine, const Config *config);
/* Gets ready for steps with this toolkit. NULL: for none, until one is asked for. */
void engine_warm_up(Engine *engine, Toolkit *toolkit);
/* Wakes the requesters that are due, and starts queued tasks while the executor has room. */
void engine_dispatch(Engine *engine);
/* Drops what it has in memory of that owner's. */
void engine_forget(Engine *engine, uint32_t owner);

/* Half of the cache's memory: steps' results have one half, and whole replies the other. */
TierLimits half_of_memory(const Config *config);
