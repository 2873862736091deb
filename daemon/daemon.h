#pragma once

/* The daemon's parts wired together, and its life: it starts, serves, drains and stops. */

#include "daemon/server/listener.h"
#include "daemon/server/server.h"

typedef enum DaemonState {
    DAEMON_STARTING, /* it serves, but has not seen a worker start */
    DAEMON_SERVING,
    DAEMON_DRAINING,
    DAEMON_STOPPED,
} DaemonState;

typedef struct Daemon {
    uv_loop_t *loop;
    DaemonState state;
    int exit_status;
    uint64_t drain_ends_ms, watchdog_due_ms, ticks;

    const Flags *flags;
    Config *config, *first_config; /* the socket, folder, remote and farm stay with the first */

    Listener listener;
    Server server;
    Engine engine;
    Remote *remote;
    Executor *farm; /* or NULL */
    ToolkitWaiter warm_up;
    bool is_diagnosing;

    uv_prepare_t dispatch;
    uv_timer_t tick;
    uv_signal_t signals[3];
} Daemon;

extern const Route daemon_routes[];

typedef void ReadingDone(void *context, const Problems *problems);

/* Takes the configuration. Serves until it has drained, and returns the exit status. */
int daemon_run(Config *config, const Flags *flags);
/* Stops once it has answered the requests in hand. */
void daemon_drain(Daemon *daemon, const char *reason);
/* `done`, if given, is told what kept the old configuration in force, if anything did. */
void daemon_reload(Daemon *daemon, ReadingDone *done, void *context);
/* Tries the configuration as it is now, and all that it names. Changes nothing. */
void daemon_diagnose(Daemon *daemon, ReadingDone *done, void *context);
