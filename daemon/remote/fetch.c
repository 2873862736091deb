/*
 * Fetches. The loop times each call itself, from the moment it is made, so that neither a queue nor
 * a name server can make a compile wait for more than the time-out.
 */

#include "cache/remote/lease.h"
#include "cache/remote/signed_entry.h"
#include "daemon/remote/private.h"

struct RemoteCall {
    RemoteOperation operation;
    Remote *remote;
    List link;
    uint64_t deadline_ms;
    RemoteCallback *callback;
    void *context;
    bool skip;            /* the store is resting */
    bool claim, offer;    /* look at the lease; try to take it */
    atomic_bool unwanted; /* answered or cancelled */

    /* What the thread found. */
    int verdict; /* of signed_entry_open(), or -ENOENT */
    Blob *value;
    Buffer lease; /* ours */
    bool held;
    int refusal;
};

static void judge(RemoteCall *call, Bytes entry) {
    if (entry.size > 0)
        call->verdict =
            signed_entry_open(entry, call->remote->keyring, &call->operation.address, &call->value);
}

static int get(RemoteCall *call, Store *store) {
    _cleanup_(buffer_deinit) Buffer entry = {0};
    int r = store->config->kind->get(store, &call->operation.address, &entry);

    if (r == -ENOENT || r == -EBADMSG) {
        call->verdict = r;
        return 0;
    }
    judge(call, buffer_bytes(&entry));
    return r;
}

static int get_or_claim(RemoteCall *call, Store *store) {
    const Remote *remote = call->remote;
    const Address *address = &call->operation.address;
    _cleanup_(buffer_deinit) Buffer offer = {0};
    StoreClaim found = {0};
    int r = call->offer ? lease_write(&offer, remote->keyring, address, remote->lease_ms) : 0;

    if (r == 0)
        r = store->config->kind->claim(store, address, buffer_bytes(&offer), remote->lease_ms,
                                       &found);
    if (r == 0) {
        Bytes lease = buffer_bytes(&found.lease);

        judge(call, buffer_bytes(&found.entry));
        call->refusal = found.refusal;
        if (bytes_equal(lease, buffer_bytes(&offer)))
            call->lease = TAKE(offer, (Buffer){0});
        else if (!call->value)
            call->held = lease_is_valid(lease, remote->keyring, address, remote->lease_ms);
    }
    buffer_deinit(&found.lease);
    buffer_deinit(&found.entry);
    return r;
}

static int run_call(RemoteOperation *operation, Store *store) {
    RemoteCall *call = container_of(operation, RemoteCall, operation);

    if (call->skip || call->unwanted)
        return -ECANCELED;
    return call->claim ? get_or_claim(call, store) : get(call, store);
}

void remote_call_cancel(RemoteCall *call) {
    call->unwanted = true;
    list_unlink(&call->link);
}

static void answer(RemoteCall *call, RemoteAnswer found) {
    remote_call_cancel(call);
    call->callback(call->context, found);
}

static void count(const RemoteCall *call) {
    RemoteCounters *counters = &call->remote->counters;
    bool was_bad = call->verdict == -EBADMSG && !call->held;

    if (call->value) {
        counters->hits++;
    } else if (call->held) {
        counters->waits++;
    } else {
        counters->misses++;
        counters->rejected += was_bad || call->verdict == -EKEYREJECTED;
        counters->untrusted += call->verdict == -EKEYREJECTED;
    }
    remote_note_fetch(call->remote, &call->operation, was_bad);
    if (call->refusal)
        remote_note_failure(call->remote, &call->operation.address, call->refusal,
                            call->operation.problem);
}

static void on_call_done(RemoteOperation *operation) {
    RemoteCall *call = container_of(operation, RemoteCall, operation);
    RemoteAnswer found = {.value = call->value, .held = call->held};

    if (operation->result == 0)
        count(call);
    if (call->lease.size > 0)
        found.lease = remote_lease_new(call->remote, &operation->address, &call->lease);
    if (call->value || call->unwanted)
        remote_lease_release(TAKE_PTR(found.lease));
    call->remote->counters.leases += found.lease != NULL;
    if (!call->unwanted)
        answer(call, found);
    blob_unref(call->value);
    free(call);
}

static void on_deadline(uv_timer_t *timer) {
    Remote *remote = timer->data;
    uint64_t now = uv_now(remote->loop);
    RemoteCall *call = list_first(&remote->calls, RemoteCall, link);

    if (call && call->deadline_ms > now) {
        uv_timer_start(timer, on_deadline, call->deadline_ms - now, 0);
    } else if (call) {
        if (!remote->health.down)
            remote_note_failure(remote, &call->operation.address, -ETIMEDOUT, "");
        uv_timer_start(timer, on_deadline, 0, 0);
        answer(call, (RemoteAnswer){0});
    }
}

RemoteCall *remote_fetch(Remote *remote, const char *space, const Digest *key, bool claim,
                         RemoteCallback *callback, void *context) {
    RemoteCall *call = must_new(RemoteCall);

    *call = (RemoteCall){
        .operation = {.run = run_call, .done = on_call_done, .address = remote_address(space, key)},
        .remote = remote,
        .deadline_ms = uv_now(remote->loop) + remote->store.timeout_ms,
        .callback = callback,
        .context = context,
        .skip = remote->health.down,
        .claim = claim && remote_has_leases(remote),
        .offer = remote_takes_writes(remote),
        .verdict = -ENOENT,
    };
    list_append(&remote->calls, &call->link);
    if (!uv_is_active((uv_handle_t *)&remote->call_timer))
        uv_timer_start(&remote->call_timer, on_deadline, remote->store.timeout_ms, 0);
    remote_send(remote, remote->fetchers, &call->operation);
    return call;
}
