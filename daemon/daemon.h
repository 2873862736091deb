#pragma once

/* The daemon's parts wired together, and its life: it starts, serves, drains and stops. */

#include "daemon/server/listener.h"
#include "daemon/server/server.h"

typedef enum DaemonState {
    DAEMON_STARTING, /* clients can connect, and wait for the first worker */
    DAEMON_SERVING,
    DAEMON_DRAINING,
    DAEMON_STOPPED,
} DaemonState;

typedef struct Daemon {
    uv_loop_t *loop;
    DaemonState state;
    int exit_status;
    uint64_t drain_ends_ms, watchdog_due_ms;

    const Flags *flags;
    Config *config, *first_config; /* the socket, the folder and the remote stay with the first */

    Listener listener;
    Server server;
    Engine engine;
    Remote *remote;
    CatalogWaiter warm_up;

    uv_prepare_t dispatch;
    uv_timer_t tick;
    uv_signal_t signals[3];
} Daemon;

extern const Route daemon_routes[];

typedef void ReloadDone(void *context, const char *problem);

/* Takes the configuration. Serves until it has drained, and returns the exit status. */
int daemon_run(Config *config, const Flags *flags);
/* Stops listening, answers what it has accepted, and then stops. */
void daemon_drain(Daemon *daemon, const char *reason);
/* `done`, if given, is told what kept the old configuration in force, or NULL. */
void daemon_reload(Daemon *daemon, ReloadDone *done, void *context);
