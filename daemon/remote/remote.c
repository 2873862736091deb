/* The remote tier's life, from its settings to its last operation, and its figures. */

#include "daemon/remote/private.h"
#include "protocol/schema.h"

#define FETCH_THREADS 8
#define UPLOAD_THREADS 2
#define RENEW_THREADS 2

bool remote_config_equal(const RemoteConfig *a, const RemoteConfig *b) {
    return streq_or_null(a->url, b->url) && streq_or_null(a->key_file, b->key_file) &&
           streq_or_null(a->secret_file, b->secret_file) && streq_or_null(a->ca_file, b->ca_file) &&
           a->read_only == b->read_only && a->timeout_ms == b->timeout_ms &&
           a->lease_ms == b->lease_ms && strings_equal(&a->trusted_keys, &b->trusted_keys);
}

Remote *remote_ref(Remote *remote) {
    remote->references++;
    return remote;
}

void remote_unref(Remote *remote) {
    if (--remote->references > 0)
        return;
    store_config_deinit(&remote->store);
    keyring_free(remote->keyring);
    free(remote);
}

const Keyring *remote_keyring(const Remote *remote) {
    return remote->keyring;
}

Address remote_address(const char *space, const Digest *key) {
    Address address = {.key = *key};

    address_set_domain(&address, bytes_of_string(space));
    return address;
}

static void timer_open(Remote *remote, uv_timer_t *timer) {
    uv_timer_init(remote->loop, timer);
    uv_unref((uv_handle_t *)timer);
    timer->data = remote_ref(remote);
}

static void on_timer_closed(uv_handle_t *timer) {
    remote_unref(timer->data);
}

static void on_close_timer(uv_timer_t *timer) {
    Remote *remote = timer->data;

    remote->closed = true;
    thread_pool_close(remote->fetchers);
    thread_pool_close(remote->uploaders);
    thread_pool_close(remote->renewers);
    uv_close((uv_handle_t *)&remote->call_timer, on_timer_closed);
    uv_close((uv_handle_t *)&remote->lease_timer, on_timer_closed);
    uv_close((uv_handle_t *)&remote->close_timer, on_timer_closed);
    uv_close((uv_handle_t *)&remote->health.probe_timer, on_timer_closed);
}

static void schedule_close(Remote *remote, uint64_t delay_ms) {
    uv_timer_start(&remote->close_timer, on_close_timer, delay_ms, 0);
}

void remote_close(Remote *remote) {
    if (!remote)
        return;
    remote->closing = true;
    uv_ref((uv_handle_t *)&remote->close_timer);
    schedule_close(remote,
                   remote->operations > 0 && !remote->health.down ? remote->store.timeout_ms : 0);
    remote_unref(remote);
}

void remote_send(Remote *remote, ThreadPool *threads, RemoteOperation *operation) {
    remote->operations++;
    remote_ref(remote);
    thread_pool_send(threads, operation);
}

static void on_operation(void *context, RemoteOperation *operation) {
    Remote *remote = context;

    remote_note_result(remote, operation);
    operation->done(operation);
    if (--remote->operations == 0 && remote->closing && !remote->closed)
        schedule_close(remote, 0);
    remote_unref(remote);
}

static int load_keys(Remote *remote, const RemoteConfig *config, Buffer *problem) {
    int r = (remote->keyring = keyring_new()) ? 0 : -ENOMEM;

    if (r == 0 && config->key_file)
        r = keyring_load_own(remote->keyring, config->key_file, problem);
    array_foreach (key, &config->trusted_keys)
        if (r == 0)
            r = keyring_trust(remote->keyring, *key, problem);
    return r;
}

static int configure_store(Remote *remote, const RemoteConfig *config, Buffer *problem) {
    if (!config->key_file && config->trusted_keys.count == 0) {
        buffer_add_string(problem, "a remote needs --remote-key FILE, which `nvvmc keygen FILE` "
                                   "makes, or to only read it --remote-trust KEY");
        return -EINVAL;
    }
    if (config->timeout_ms == 0 || config->lease_ms == 0) {
        buffer_add_string(problem, "the remote's timeout and lease cannot be 0");
        return -EINVAL;
    }

    return store_config_init(&remote->store, config->url, config->secret_file, config->ca_file,
                             problem);
}

static int configure(Remote *remote, const RemoteConfig *config, Buffer *problem) {
    return load_keys(remote, config, problem)
               ?: config->url ? configure_store(remote, config, problem)
                              : 0;
}

static int start_threads(Remote *remote) {
    remote->fetchers =
        thread_pool_new(remote->loop, &remote->store, FETCH_THREADS, on_operation, remote);
    remote->uploaders =
        thread_pool_new(remote->loop, &remote->store, UPLOAD_THREADS, on_operation, remote);
    remote->renewers =
        thread_pool_new(remote->loop, &remote->store, RENEW_THREADS, on_operation, remote);
    return remote->fetchers && remote->uploaders && remote->renewers ? 0 : -ENOMEM;
}

int remote_new(Remote **result, uv_loop_t *loop, const RemoteConfig *config, Buffer *problem) {
    Remote *remote = must_new(Remote);

    *remote = (Remote){
        .loop = loop,
        .references = 1,
        .store.timeout_ms = config->timeout_ms,
        .read_only = config->read_only || !config->key_file,
        .lease_ms = config->lease_ms,
    };
    list_init(&remote->calls);
    list_init(&remote->leases);
    timer_open(remote, &remote->call_timer);
    timer_open(remote, &remote->lease_timer);
    timer_open(remote, &remote->close_timer);
    timer_open(remote, &remote->health.probe_timer);

    int r = configure(remote, config, problem);

    if (r == 0 && config->url)
        r = start_threads(remote);
    if (r < 0) {
        remote_close(remote);
        return r;
    }
    *result = remote;
    return 0;
}

static int try_store(const StoreConfig *config, const char *space, Buffer *problem) {
    Address address = remote_address(space, &(Digest){0});
    Store *store = must(store_new(config));

    int r = remote_probe(store, &address);
    if (r < 0)
        buffer_printf(problem, "the remote store cannot be used: %s",
                      store->problem[0] ? store->problem : strerror(-r));
    store_free(store);
    return r < 0 ? -EHOSTUNREACH : 0;
}

int remote_try(const RemoteConfig *config, const char *space, Buffer *problem) {
    Remote *remote = must_new(Remote);

    *remote = (Remote){.references = 1, .store.timeout_ms = config->timeout_ms};
    int r = configure(remote, config, problem);
    if (r == 0 && config->url)
        r = try_store(&remote->store, space, problem);
    remote_unref(remote);
    return r;
}

bool remote_has_leases(const Remote *remote) {
    return remote->store.kind && remote->store.kind->claim;
}

#define COUNTER(name) FIELD(RemoteCounters, name, NUMBER, .always = true)

static const Schema counters_schema =
    SCHEMA(RemoteCounters, COUNTER(hits), COUNTER(misses), COUNTER(rejected), COUNTER(untrusted),
           COUNTER(uploads), COUNTER(uploads_dropped), COUNTER(uploads_queued), COUNTER(leases),
           COUNTER(waits), COUNTER(errors), COUNTER(timeouts));

cJSON *remote_stats(const Remote *remote) {
    cJSON *stats = schema_to_json(&counters_schema, &remote->counters);

    cJSON_AddBoolToObject(stats, "available", remote->store.kind && !remote->health.down);
    cJSON_AddBoolToObject(stats, "writable", remote_takes_writes(remote));
    if (remote->health.last_error[0])
        cJSON_AddStringToObject(stats, "last_error", remote->health.last_error);
    return stats;
}
