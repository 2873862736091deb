#pragma once

/*
 * The daemon's parts, and its life: it starts, serves, drains and stops. All of it belongs to the
 * loop's thread, but for the disk tier.
 */

#include "cache/disk/disk.h"
#include "cache/memory.h"
#include "cache/table.h"
#include "daemon/engine/queue.h"
#include "daemon/executor/pool.h"
#include "daemon/remote/remote.h"
#include "daemon/server/listener.h"
#include "daemon/toolkit/catalog.h"

typedef enum DaemonState {
    DAEMON_STARTING, /* clients can connect, and wait for the first worker */
    DAEMON_SERVING,
    DAEMON_DRAINING,
    DAEMON_STOPPED,
} DaemonState;

/* A running mean of what a step takes, to judge whether a remote store could be quicker. */
typedef struct StepCost {
    uint64_t usec, input_size;
} StepCost;

typedef struct Daemon {
    uv_loop_t *loop;
    DaemonState state;
    int exit_status;
    uint64_t started_ms, used_ms, drain_ends_ms, watchdog_due_ms;

    const Flags *flags;
    Config *config, *first_config; /* the socket, the folder and the remote stay with the first */

    Listener listener;
    List connections, users, tagged_requests;
    size_t calls; /* requests that have not been answered */

    MemoryTier *results; /* of steps, by key */
    MemoryTier *memos;   /* whole replies, by the bytes of their request */
    MemoryTier *crashes; /* by user and key */
    MemoryTier *history; /* what was hashed, by user and the request's name */
    DiskTier *disk;
    bool is_disk_failing;
    Remote *remote;

    Table tasks;
    List due_askers;
    StepCost costs[STEP_COUNT];
    Queue queue;
    Pool pool;
    Catalog catalog;
    CatalogWaiter warm_up;
    Strings sandbox; /* the measures that the last worker reported */
    Arena sandbox_memory;

    uv_prepare_t dispatch;
    uv_timer_t tick;
    uv_signal_t signals[3];
} Daemon;

typedef void ReloadDone(void *context, const char *problem);

/* Takes the configuration. Serves until it has drained, and returns the exit status. */
int daemon_run(Config *config, const Flags *flags);
/* Stops listening, answers what it has accepted, and then stops. */
void daemon_drain(Daemon *daemon, const char *reason);
/* `done`, if given, is told what kept the old configuration in force, or NULL. */
void daemon_reload(Daemon *daemon, ReloadDone *done, void *context);
/* Applies the configuration's limits to the cache. */
void daemon_size_caches(Daemon *daemon);
