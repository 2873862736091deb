/*
 * When the store is worth a request. After a failure it rests, and then only a probe in the
 * background tries it, so that an outage costs compiles one time-out however long it lasts. A store
 * that merely refuses writes is still read.
 */

#include <stdio.h>

#include "daemon/remote/private.h"

#define FIRST_REST_TIMEOUTS 5
#define LONGEST_REST_MS 300000
/* A few bad or refused entries are only misses. This many in a row are a bad store. */
#define MAX_BAD_ENTRIES 16
/* Times of fetches are forgotten, or a store that was slow once would never be asked again. */
#define FETCH_TIME_LIFE_MS 60000

static uint64_t next_rest(const Remote *remote, uint64_t last_ms) {
    return MIN(last_ms ? 2 * last_ms : FIRST_REST_TIMEOUTS * remote->store.timeout_ms,
               LONGEST_REST_MS);
}

int remote_probe(Store *store, const Address *address) {
    _cleanup_(buffer_deinit) Buffer entry = {0};
    int r = store->config->kind->get(store, address, &entry);

    /* Nothing is stored under this key. */
    return r == -ENOENT ? 0 : r < 0 ? r : -EBADMSG;
}

static int run_probe(RemoteOperation *probe, Store *store) {
    return remote_probe(store, &probe->address);
}

static void rest(Remote *remote);

static void on_probed(RemoteOperation *probe) {
    Remote *remote = container_of(probe, Remote, health.probe);

    if (probe->result < 0) {
        rest(remote);
        return;
    }
    remote->health.down = false;
    log_event("remote-available", NULL);
}

static void on_rested(uv_timer_t *timer) {
    Remote *remote = timer->data;

    remote->health.probe.run = run_probe;
    remote->health.probe.done = on_probed;
    remote_send(remote, remote->fetchers, &remote->health.probe);
}

static void rest(Remote *remote) {
    RemoteHealth *health = &remote->health;

    health->rest_ms = next_rest(remote, health->rest_ms);
    if (!remote->closing)
        uv_timer_start(&health->probe_timer, on_rested, health->rest_ms, 0);
}

static void go_down(Remote *remote, const Address *address) {
    RemoteHealth *health = &remote->health;

    if (health->down || remote->closed)
        return;
    health->down = true;
    health->bad_entries = health->refused_reads = 0;
    health->probe.address = remote_address(address->domain, &(Digest){0});
    thread_pool_cancel_waiting(remote->fetchers);
    thread_pool_cancel_waiting(remote->uploaders);
    rest(remote);
    log_at(LOG_WARNING, "remote-unavailable", "reason", health->last_error);
}

static void stop_writing(Remote *remote) {
    RemoteHealth *health = &remote->health;

    if (!remote_takes_writes(remote))
        return;
    health->write_rest_ms = next_rest(remote, health->write_rest_ms);
    health->writable_at_ms = uv_now(remote->loop) + health->write_rest_ms;
    thread_pool_cancel_waiting(remote->uploaders);
    log_at(LOG_WARNING, "remote-unwritable", "reason", health->last_error);
}

void remote_note_failure(Remote *remote, const Address *address, int error, const char *problem) {
    remote->counters.errors++;
    remote->counters.timeouts += error == -ETIMEDOUT;
    (void)snprintf(remote->health.last_error, sizeof(remote->health.last_error), "%s",
                   problem[0] ? problem : strerror(-error));
    if (error == -EFBIG || (error == -EPERM && ++remote->health.refused_reads < MAX_BAD_ENTRIES) ||
        (error == -EINVAL && ++remote->health.refused_writes < MAX_BAD_ENTRIES))
        return;
    if (error == -EROFS || error == -EINVAL)
        stop_writing(remote);
    else
        go_down(remote, address);
}

void remote_note_result(Remote *remote, const RemoteOperation *operation) {
    /* What fails while the store is down is the same failure over again. */
    if (operation->result < 0 && operation->result != -ECANCELED && !remote->health.down)
        remote_note_failure(remote, &operation->address, operation->result, operation->problem);
}

static bool knows_fetch_time(const Remote *remote) {
    return uv_now(remote->loop) - remote->health.last_fetch_at_ms < FETCH_TIME_LIFE_MS;
}

void remote_note_fetch(Remote *remote, const RemoteOperation *operation, bool was_bad) {
    RemoteHealth *health = &remote->health;

    for (size_t i = ARRAY_SIZE(health->fetch_usec) - 1; i > 0; i--)
        health->fetch_usec[i] = knows_fetch_time(remote) ? health->fetch_usec[i - 1] : 0;
    health->fetch_usec[0] = operation->took_usec;
    health->last_fetch_at_ms = uv_now(remote->loop);

    health->refused_reads = 0;
    health->bad_entries = was_bad ? health->bad_entries + 1 : 0;
    if (health->bad_entries >= MAX_BAD_ENTRIES)
        remote_note_failure(remote, &operation->address, -EBADMSG, "it serves only bad entries");
    else if (!was_bad && !health->down)
        health->rest_ms = 0;
}

void remote_note_write(Remote *remote) {
    remote->health.write_rest_ms = 0;
    remote->health.refused_writes = 0;
}

static bool is_up(const Remote *remote) {
    return remote->store.kind && !remote->health.down && !remote->closed;
}

bool remote_takes_writes(const Remote *remote) {
    return is_up(remote) && !remote->read_only &&
           uv_now(remote->loop) >= remote->health.writable_at_ms;
}

/* The best of the latest, since any one may have had to connect, or carried a large entry. */
static uint64_t expected_fetch_usec(const Remote *remote) {
    uint64_t best = knows_fetch_time(remote) ? UINT64_MAX : 0;

    for (size_t i = 0; i < ARRAY_SIZE(remote->health.fetch_usec); i++)
        best = MIN(best, remote->health.fetch_usec[i]);
    return best;
}

bool remote_worth_asking(const Remote *remote, uint64_t expected_usec) {
    return is_up(remote) && (expected_usec == 0 || expected_usec >= expected_fetch_usec(remote));
}
