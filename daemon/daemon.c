#include "daemon/daemon.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "daemon/executor/farm/farm.h"
#include "daemon/executor/pool.h"
#include "daemon/server/connection.h"
#include "daemon/util/log.h"

#define TICK_MS 250
#define TICKS_PER_SOCKET_CHECK 4
/* When it has been unused for this long, the daemon gives its free memory back. */
#define TRIM_AFTER_MS 2000

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

static void stop(Daemon *daemon) {
    daemon->state = DAEMON_STOPPED;
    if (daemon->server.admission != ADMIT_NONE)
        listener_close(&daemon->listener);
    list_unlink(&daemon->warm_up.link);
    server_stop(&daemon->server);
    engine_stop(&daemon->engine);

    uv_close((uv_handle_t *)&daemon->dispatch, NULL);
    uv_close((uv_handle_t *)&daemon->tick, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
        uv_unref((uv_handle_t *)&daemon->signals[i]);
}

static bool has_drained(const Daemon *daemon) {
    return uv_now(daemon->loop) >= daemon->drain_ends_ms || server_is_idle(&daemon->server);
}

void daemon_drain(Daemon *daemon, const char *reason) {
    if (daemon->state >= DAEMON_DRAINING)
        return;

    log_event("draining", "reason", reason, "requests", DECIMAL(daemon->server.calls));
    sd_notify(0, "STOPPING=1");
    daemon->state = DAEMON_DRAINING;
    daemon->drain_ends_ms = uv_now(daemon->loop) + daemon->config->drain_ms;
    server_finish_starting(&daemon->server);

    /* Our own socket makes way for a successor at once. On systemd's, none comes before we go. */
    daemon->server.admission = daemon->listener.path ? ADMIT_NONE : ADMIT_AS_LATE;
    if (daemon->listener.path)
        listener_close(&daemon->listener);
}

/* Runs before each wait for events, so nothing that queues a job ever starts one itself. */
static void on_dispatch(uv_prepare_t *dispatch) {
    Daemon *daemon = container_of(dispatch, Daemon, dispatch);

    engine_dispatch(&daemon->engine);
    if (daemon->state == DAEMON_DRAINING && has_drained(daemon))
        stop(daemon);
}

static void feed_watchdog(Daemon *daemon, uint64_t now_ms) {
    uint64_t interval_usec;

    if (now_ms >= daemon->watchdog_due_ms && sd_watchdog_enabled(0, &interval_usec) > 0) {
        sd_notify(0, "WATCHDOG=1");
        daemon->watchdog_due_ms = now_ms + interval_usec / 1000 / 4;
    }
}

static void watch_listener(Daemon *daemon) {
    listener_resume(&daemon->listener);
    if (daemon->listener.is_lost)
        daemon_drain(daemon, "its socket has gone");
    else if (++daemon->ticks % TICKS_PER_SOCKET_CHECK == 0)
        listener_check(&daemon->listener);
}

static void on_tick(uv_timer_t *tick) {
    Daemon *daemon = container_of(tick, Daemon, tick);
    uint64_t now_ms = uv_now(daemon->loop), idle_exit_ms = daemon->config->idle_exit_ms;

    feed_watchdog(daemon, now_ms);
    server_watch(&daemon->server);
    if (daemon->server.admission != ADMIT_NONE)
        watch_listener(daemon);
    if (daemon->server.calls > 0 || daemon->state == DAEMON_STARTING)
        daemon->server.used_ms = now_ms;

    uint64_t unused_ms = now_ms - daemon->server.used_ms;
    if (unused_ms / TICK_MS == TRIM_AFTER_MS / TICK_MS)
        malloc_trim(0);
    if (idle_exit_ms > 0 && unused_ms >= idle_exit_ms)
        daemon_drain(daemon, "idle");
}

static void on_signal(uv_signal_t *signal, int number) {
    Daemon *daemon = signal->data;

    if (number == SIGHUP)
        daemon_reload(daemon, NULL, NULL);
    else if (daemon->state == DAEMON_DRAINING)
        daemon->drain_ends_ms = 0; /* asked twice */
    else
        daemon_drain(daemon, strsignal(number));
}

static void on_client(Listener *listener, int fd) {
    connection_open(&container_of(listener, Daemon, listener)->server, fd);
}

/* A private daemon serves even without a worker, to tell its clients what is wrong. */
static void finish_starting(Daemon *daemon, const char *problem) {
    if (daemon->state != DAEMON_STARTING)
        return;

    if (problem && daemon->config->shared) {
        log_at(LOG_ERR, "cannot-start", "reason", problem);
        daemon->exit_status = EXIT_SERVICE;
        daemon_drain(daemon, "no worker");
        return;
    }
    daemon->state = DAEMON_SERVING;
    server_finish_starting(&daemon->server);
    log_event("ready", "version", NVVMD_VERSION, "pid", DECIMAL(getpid()), "socket",
              daemon->listener.path, "workers", DECIMAL(daemon->config->workers));
    sd_notify(0, "READY=1");
}

static void on_worker_ready(void *context, const WorkerReady *ready) {
    Daemon *daemon = context;

    if (ready->status == STATUS_OK)
        server_set_sandbox(&daemon->server, &ready->sandbox);
    else
        engine_warm_up(&daemon->engine, NULL);
    finish_starting(daemon, ready->status == STATUS_OK ? NULL : ready->message);
}

static void warm_up(ToolkitWaiter *waiter) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Daemon *daemon = container_of(waiter, Daemon, warm_up);
    Toolkit *toolkit = catalog_configured(&daemon->server.catalog, 0, waiter);
    const char *problem = toolkit ? toolkit_problem(toolkit, &arena) : NULL;

    if (problem)
        finish_starting(daemon, problem);
    else if (toolkit)
        engine_warm_up(&daemon->engine, toolkit);
}

static void start(Daemon *daemon) {
    Executor *pool = pool_new(daemon->loop, daemon->config, on_worker_ready, daemon);

    engine_init(&daemon->engine, daemon->loop, daemon->config, pool, daemon->farm, daemon->remote);
    server_init(&daemon->server, &daemon->engine, daemon_routes);

    uv_prepare_init(daemon->loop, &daemon->dispatch);
    uv_prepare_start(&daemon->dispatch, on_dispatch);
    uv_timer_init(daemon->loop, &daemon->tick);
    uv_timer_start(&daemon->tick, on_tick, TICK_MS, TICK_MS);

    listener_resume(&daemon->listener);
    daemon->warm_up.wake = warm_up;
    warm_up(&daemon->warm_up);
}

static void handle_signals(Daemon *daemon) {
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++) {
        uv_signal_init(daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
}

static void serve(Daemon *daemon) {
    start(daemon);
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    engine_deinit(&daemon->engine);
    server_deinit(&daemon->server);
    log_event("stopped", "seconds",
              DECIMAL((uv_now(daemon->loop) - daemon->server.started_ms) / 1000));
}

int daemon_run(Config *config, const Flags *flags) {
    /* Static, since the signal handlers stay in place until the process ends. */
    static Daemon daemon;
    _cleanup_(buffer_deinit) Buffer problem = {0};

    daemon = (Daemon){
        .loop = uv_default_loop(), .flags = flags, .config = config, .first_config = config};
    list_init(&daemon.warm_up.link);
    handle_signals(&daemon);

    if (remote_new(&daemon.remote, daemon.loop, &config->remote, &problem) < 0 ||
        (config->farm.url && farm_new(&daemon.farm, daemon.loop, config, &problem) < 0))
        daemon.exit_status = EXIT_USAGE;
    else if (listener_open(&daemon.listener, daemon.loop, config, on_client, &problem) < 0)
        daemon.exit_status = EXIT_SERVICE;
    if (daemon.exit_status != EXIT_DONE) {
        log_at(LOG_ERR, "cannot-start", "reason", buffer_string(&problem));
        listener_turn_away(buffer_string(&problem));
        return daemon.exit_status;
    }

    serve(&daemon);
    remote_close(daemon.remote);
    uv_run(daemon.loop, UV_RUN_DEFAULT);
    return daemon.exit_status;
}
