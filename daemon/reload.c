/*
 * Reading the configuration again, to adopt it or to diagnose it. That happens on a thread, since
 * its files and names may be across a network.
 */

#include <systemd/sd-daemon.h>

#include "daemon/daemon.h"
#include "daemon/diagnosis.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

#define MEND_AND_RELOAD                                                                            \
    "mend it, and reload; the daemon has its old settings, and could not start again"

typedef struct Reading {
    Daemon *daemon; /* NULL once `done` has been told */
    const Flags *flags;
    bool adopts;
    ReadingDone *done;
    void *context;

    /* The thread's. */
    Arena arena;
    Config *config;
    Problems problems;
    Strings missing_roots;
} Reading;

static void add_problem(Reading *reading, const char *message, const char *remedy) {
    *array_push(&reading->arena, &reading->problems) = (Problem){message, remedy};
}

static void read_config(void *context) {
    _cleanup_(buffer_deinit) Buffer problem = {0};
    Reading *reading = context;

    if (config_load(&reading->config, reading->flags, &problem) < 0)
        add_problem(reading, arena_strdup(&reading->arena, buffer_string(&problem)),
                    MEND_AND_RELOAD);
    else if (!reading->adopts)
        diagnose_config(reading->config, &reading->problems, &reading->arena);
    else if (reading->config->lists_toolkits)
        array_foreach (toolkit, &reading->config->toolkits)
            if (access(toolkit->value, F_OK) < 0)
                *array_push(&reading->arena, &reading->missing_roots) = toolkit->value;
}

static bool is_same_farm(const FarmConfig *a, const FarmConfig *b) {
    return streq_or_null(a->url, b->url) && streq_or_null(a->instance, b->instance) &&
           streq_or_null(a->token_file, b->token_file) && streq_or_null(a->ca_file, b->ca_file) &&
           streq_or_null(a->certificate_file, b->certificate_file) &&
           streq_or_null(a->key_file, b->key_file) && strings_equal(&a->platform, &b->platform);
}

static const char *what_needs_restart(const Config *old, const Config *new) {
    if (!streq(old->socket, new->socket))
        return "socket";
    if (!streq(old->cache_dir, new->cache_dir))
        return "the cache's dir";
    if (old->shared != new->shared)
        return "shared";
    if (!is_same_farm(&old->farm, &new->farm))
        return "how the executor is reached";
    return remote_config_equal(&old->remote, &new->remote) ? NULL : "the remote's settings";
}

static bool has_toolkit_at(const Config *config, const char *root) {
    array_foreach (toolkit, &config->toolkits)
        if (streq(toolkit->value ?: "", root))
            return true;
    return false;
}

static void compare(Reading *reading, const Config *old) {
    const char *fixed = what_needs_restart(old, reading->config);

    if (fixed)
        add_problem(reading, arena_printf(&reading->arena, "changing %s takes a restart", fixed),
                    "restart the daemon, or take the change back");
    /* One that was missing before is no typo of today's, and holds up no other change. */
    array_foreach (root, &reading->missing_roots)
        if (!has_toolkit_at(old, *root))
            add_problem(reading, arena_printf(&reading->arena, "there is no toolkit at %s", *root),
                        NULL);
}

static void adopt(Daemon *daemon, Config *config) {
    Config *old = TAKE(daemon->config, config);

    server_reconfigure(&daemon->server, config);
    engine_reconfigure(&daemon->engine, config);

    list_unlink(&daemon->warm_up.link);
    daemon->warm_up.wake(&daemon->warm_up);
    if (old != daemon->first_config)
        config_free(old);
}

static void tell(Reading *reading, const Problems *problems) {
    const Daemon *daemon = TAKE_PTR(reading->daemon);

    if (reading->adopts && problems->count > 0)
        log_at(LOG_ERR, "reload-failed", "reason", problems->items[0].message);
    else if (reading->adopts)
        log_event("reloaded", NULL);
    if (reading->adopts && daemon->state == DAEMON_SERVING)
        sd_notify(0, "READY=1");
    if (reading->done)
        reading->done(reading->context, problems);
}

static void on_stuck(void *context) {
    Problem hang = {"the configuration, or a file or name in it, gets no answer",
                    "look for a file system or a user database that hangs"};

    tell(context, &(Problems){.items = &hang, .count = 1});
}

static void on_config(void *context) {
    _cleanup_free_ Reading *reading = context;
    Daemon *daemon = reading->daemon;

    if (daemon && reading->config)
        compare(reading, daemon->config);
    if (daemon && reading->adopts && reading->problems.count == 0 &&
        daemon->state <= DAEMON_SERVING)
        adopt(daemon, TAKE_PTR(reading->config));
    if (daemon)
        tell(reading, &reading->problems);
    config_free(reading->config);
    arena_deinit(&reading->arena);
}

static void read_again(Daemon *daemon, bool adopts, ReadingDone *done, void *context) {
    static const RiskyWork work = {read_config, on_config, on_stuck};
    Reading *reading = must_new(Reading);
    /* A silent store has its own time-out, and the better message. */
    uint64_t timeout_ms =
        daemon->config->file_timeout_ms + (adopts ? 0 : daemon->config->remote.timeout_ms);

    *reading = (Reading){daemon, daemon->flags, adopts, done, context, MUST_ARENA};
    offload_risky(daemon->loop, &work, timeout_ms, reading);
}

void daemon_reload(Daemon *daemon, ReadingDone *done, void *context) {
    if (daemon->state == DAEMON_SERVING)
        sd_notify(0, "RELOADING=1");
    read_again(daemon, true, done, context);
}

void daemon_diagnose(Daemon *daemon, ReadingDone *done, void *context) {
    read_again(daemon, false, done, context);
}
