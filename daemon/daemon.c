#include "daemon/daemon.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "daemon/engine/task.h"
#include "daemon/server/connection.h"
#include "daemon/util/log.h"

#define TICK_MS 250
/* When it has been unused for this long, the daemon gives its free memory back. */
#define TRIM_AFTER_MS 2000

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};
static const TierLimits note_limits = {.bytes = 16 * MIB, .entries = 8192, .owner_bytes = 4 * MIB};

/* Steps' results and whole replies have half of the memory each. */
static TierLimits memory_limits(const Config *config) {
    return (TierLimits){config->memory_size / 2, howmany(config->memory_entries, 2),
                        howmany(config->cache_size, 2)};
}

static TierLimits disk_limits(const Config *config) {
    return (TierLimits){config->disk_size, config->disk_entries, config->cache_size};
}

void daemon_size_caches(Daemon *daemon) {
    memory_tier_set_limits(daemon->results, memory_limits(daemon->config));
    memory_tier_set_limits(daemon->memos, memory_limits(daemon->config));
    disk_tier_set_limits(daemon->disk, disk_limits(daemon->config));
}

static void stop(Daemon *daemon) {
    daemon->state = DAEMON_STOPPED;
    list_unlink(&daemon->warm_up.link);
    list_foreach (Connection, connection, &daemon->connections, link)
        connection_close(connection);
    pool_stop(&daemon->pool);

    uv_close((uv_handle_t *)&daemon->dispatch, NULL);
    uv_close((uv_handle_t *)&daemon->tick, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
        uv_unref((uv_handle_t *)&daemon->signals[i]);
}

static bool has_drained(const Daemon *daemon) {
    if (uv_now(daemon->loop) >= daemon->drain_ends_ms)
        return true;
    list_foreach (Connection, connection, &daemon->connections, link)
        if (!list_is_empty(&connection->channel.output))
            return false;
    return daemon->calls == 0;
}

void daemon_drain(Daemon *daemon, const char *reason) {
    if (daemon->state >= DAEMON_DRAINING)
        return;

    log_event("draining", "reason", reason, "requests", DECIMAL(daemon->calls));
    sd_notify(0, "STOPPING=1");
    daemon->state = DAEMON_DRAINING;
    daemon->drain_ends_ms = uv_now(daemon->loop) + daemon->config->drain_ms;
    listener_close(&daemon->listener);
}

/* Runs before each wait for events, so nothing that queues a job ever starts one itself. */
static void on_dispatch(uv_prepare_t *dispatch) {
    Daemon *daemon = container_of(dispatch, Daemon, dispatch);

    tasks_dispatch(daemon);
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

static void on_tick(uv_timer_t *tick) {
    Daemon *daemon = container_of(tick, Daemon, tick);
    uint64_t now_ms = uv_now(daemon->loop), idle_exit_ms = daemon->config->idle_exit_ms;

    feed_watchdog(daemon, now_ms);
    list_foreach (Connection, connection, &daemon->connections, link)
        connection_watch(connection);
    if (daemon->state == DAEMON_SERVING)
        listener_resume(&daemon->listener);
    if (daemon->calls > 0 || daemon->state == DAEMON_STARTING)
        daemon->used_ms = now_ms;

    uint64_t unused_ms = now_ms - daemon->used_ms;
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
    connection_open(container_of(listener, Daemon, listener), fd);
}

/* A private daemon serves even without a worker, to tell its clients what is wrong. */
static void finish_starting(Daemon *daemon, const char *problem) {
    if (daemon->state != DAEMON_STARTING)
        return;

    if (problem && daemon->config->shared) {
        log_event("cannot-start", "reason", problem);
        daemon->exit_status = EXIT_SERVICE;
        daemon_drain(daemon, "no worker");
        return;
    }
    daemon->state = DAEMON_SERVING;
    listener_resume(&daemon->listener);
    log_event("ready", "version", NVVMD_VERSION, "pid", DECIMAL(getpid()), "socket",
              daemon->listener.path, "workers", DECIMAL(daemon->config->workers));
    sd_notify(0, "READY=1");
}

static void on_worker_ready(Pool *pool, const WorkerReady *ready) {
    Daemon *daemon = container_of(pool, Daemon, pool);

    if (ready->status != STATUS_OK) {
        pool_keep_warm(pool, NULL);
        finish_starting(daemon, ready->message);
        return;
    }

    Arena *arena = &daemon->sandbox_memory;
    arena_deinit(arena);
    daemon->sandbox = (Strings){0};
    array_foreach (measure, &ready->sandbox)
        *array_push(arena, &daemon->sandbox) = arena_strdup(arena, *measure);
    finish_starting(daemon, NULL);
}

static void warm_up(CatalogWaiter *waiter) {
    Daemon *daemon = container_of(waiter, Daemon, warm_up);
    Toolkit *toolkit = catalog_configured(&daemon->catalog, 0);

    if (toolkit->loading)
        catalog_wait(&daemon->catalog, waiter);
    else if (toolkit->problem)
        finish_starting(daemon, toolkit->problem);
    else
        pool_keep_warm(&daemon->pool, toolkit);
}

static void start(Daemon *daemon) {
    const Config *config = daemon->config;

    daemon->results = must(memory_tier_new(memory_limits(config)));
    daemon->memos = must(memory_tier_new(memory_limits(config)));
    daemon->crashes = must(memory_tier_new(note_limits));
    daemon->history = must(memory_tier_new(note_limits));
    daemon->disk = must(disk_tier_new(config->cache_dir, disk_limits(config)));

    list_init(&daemon->due_askers);
    queue_init(&daemon->queue);
    catalog_init(&daemon->catalog, daemon->loop, config);
    pool_init(&daemon->pool, daemon->loop, config);
    daemon->sandbox_memory = MUST_ARENA;
    daemon->pool.on_ready = on_worker_ready;

    uv_prepare_init(daemon->loop, &daemon->dispatch);
    uv_prepare_start(&daemon->dispatch, on_dispatch);
    uv_timer_init(daemon->loop, &daemon->tick);
    uv_timer_start(&daemon->tick, on_tick, TICK_MS, TICK_MS);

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

static void release(Daemon *daemon) {
    pool_deinit(&daemon->pool);
    catalog_reset(&daemon->catalog, NULL);
    table_deinit(&daemon->tasks);
    users_free(&daemon->users);
    arena_deinit(&daemon->sandbox_memory);

    disk_tier_free(daemon->disk);
    memory_tier_free(daemon->history);
    memory_tier_free(daemon->crashes);
    memory_tier_free(daemon->memos);
    memory_tier_free(daemon->results);
}

static void serve(Daemon *daemon) {
    start(daemon);
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    release(daemon);
    log_event("stopped", "seconds", DECIMAL((uv_now(daemon->loop) - daemon->started_ms) / 1000));
}

int daemon_run(Config *config, const Flags *flags) {
    /* Static, since the signal handlers stay in place until the process ends. */
    static Daemon daemon;
    _cleanup_(buffer_deinit) Buffer problem = {0};

    daemon = (Daemon){
        .loop = uv_default_loop(), .flags = flags, .config = config, .first_config = config};
    daemon.started_ms = daemon.used_ms = uv_now(daemon.loop);
    list_init(&daemon.connections);
    list_init(&daemon.users);
    list_init(&daemon.tagged_requests);
    list_init(&daemon.warm_up.link);
    handle_signals(&daemon);

    if (remote_new(&daemon.remote, daemon.loop, &config->remote, &problem) < 0)
        daemon.exit_status = EXIT_USAGE;
    else if (listener_open(&daemon.listener, daemon.loop, config, on_client, &problem) < 0)
        daemon.exit_status = EXIT_SERVICE;
    if (daemon.exit_status != EXIT_DONE) {
        log_event("cannot-start", "reason", buffer_string(&problem));
        return daemon.exit_status;
    }

    serve(&daemon);
    remote_close(daemon.remote);
    uv_run(daemon.loop, UV_RUN_DEFAULT);
    return daemon.exit_status;
}
