/* Reloading. The file is read on a thread, since its names may be looked up across a network. */

#include <systemd/sd-daemon.h>

#include "cache/thread.h"
#include "daemon/daemon.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

typedef struct Reload {
    Daemon *daemon;
    ReloadDone *done;
    void *context;
    Config *config;
    Buffer problem;
} Reload;

static void read_config(void *context) {
    /* Neither inih's options nor getpwnam() are for two threads at once. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    Reload *reload = context;

    LOCK(&mutex);
    config_load(&reload->config, reload->daemon->flags, &reload->problem);
}

static const char *what_needs_restart(const Config *old, const Config *new) {
    if (!streq(old->socket, new->socket))
        return "socket";
    if (!streq(old->cache_dir, new->cache_dir))
        return "the cache's dir";
    if (old->shared != new->shared)
        return "shared";
    return remote_config_equal(&old->remote, &new->remote) ? NULL : "the remote's settings";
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

static void on_config(void *context) {
    _cleanup_free_ Reload *reload = context;
    Daemon *daemon = reload->daemon;
    const char *fixed = reload->config ? what_needs_restart(daemon->config, reload->config) : NULL;

    if (fixed)
        buffer_printf(&reload->problem, "changing %s takes a restart", fixed);
    else if (reload->config && daemon->state <= DAEMON_SERVING)
        adopt(daemon, TAKE_PTR(reload->config));

    const char *problem = (const char *)reload->problem.data;
    log_event(problem ? "reload-failed" : "reloaded", "reason", problem);
    if (daemon->state == DAEMON_SERVING)
        sd_notify(0, "READY=1");
    if (reload->done)
        reload->done(reload->context, problem);
    config_free(reload->config);
    buffer_deinit(&reload->problem);
}

void daemon_reload(Daemon *daemon, ReloadDone *done, void *context) {
    Reload *reload = must_new(Reload);

    *reload = (Reload){.daemon = daemon, .done = done, .context = context};
    if (daemon->state == DAEMON_SERVING)
        sd_notify(0, "RELOADING=1");
    offload(daemon->loop, read_config, on_config, reload);
}
