/* The leases that this daemon holds. One operation renews each, and at last ends it. */

#include "cache/remote/lease.h"
#include "daemon/remote/private.h"

/* So that a lease outlives a renewal that fails. */
#define RENEWALS_PER_LEASE 3

struct RemoteLease {
    RemoteOperation operation;
    Remote *remote;
    List link;
    bool busy, released;

    /* These are the operation's while it is busy. */
    bool ending;
    bool gone; /* from the store */
    Buffer text;
};

static int run_swap(RemoteOperation *operation, Store *store) {
    RemoteLease *lease = container_of(operation, RemoteLease, operation);
    const Remote *remote = lease->remote;
    _cleanup_(buffer_deinit) Buffer next = {0};
    int r = 0;

    if (!lease->ending)
        r = lease_write(&next, remote->keyring, &operation->address, remote->lease_ms);
    if (r == 0)
        r = store->config->kind->swap_lease(store, &operation->address, buffer_bytes(&lease->text),
                                            buffer_bytes(&next), remote->lease_ms);
    if (r == 0)
        next = TAKE(lease->text, next);
    lease->gone = lease->ending || r == -ENOENT;
    return r == -ENOENT ? 0 : r;
}

static void send_swap(RemoteLease *lease) {
    lease->busy = true;
    lease->ending = lease->released;
    remote_send(lease->remote, lease->remote->renewers, &lease->operation);
}

static void wind_up(RemoteLease *lease) {
    if (!lease->gone && !lease->ending && !lease->remote->closed) {
        send_swap(lease);
        return;
    }
    buffer_deinit(&lease->text);
    remote_unref(lease->remote);
    free(lease);
}

static void on_swapped(RemoteOperation *operation) {
    RemoteLease *lease = container_of(operation, RemoteLease, operation);

    lease->busy = false;
    if (lease->released)
        wind_up(lease);
}

static void on_renewal_due(uv_timer_t *timer) {
    Remote *remote = timer->data;

    if (list_is_empty(&remote->leases))
        uv_timer_stop(timer);
    list_foreach (RemoteLease, lease, &remote->leases, link)
        if (!lease->busy && !lease->gone)
            send_swap(lease);
}

RemoteLease *remote_lease_new(Remote *remote, const Address *address, Buffer *text) {
    RemoteLease *lease = must_new(RemoteLease);
    uint64_t period_ms = MAX(remote->lease_ms / RENEWALS_PER_LEASE, 1);

    *lease = (RemoteLease){
        .operation = {.run = run_swap, .done = on_swapped, .address = *address},
        .remote = remote_ref(remote),
        .text = TAKE(*text, (Buffer){0}),
    };
    list_append(&remote->leases, &lease->link);
    if (!uv_is_active((uv_handle_t *)&remote->lease_timer))
        uv_timer_start(&remote->lease_timer, on_renewal_due, period_ms, period_ms);
    return lease;
}

void remote_lease_release(RemoteLease *lease) {
    if (!lease)
        return;
    list_unlink(&lease->link);
    lease->released = true;
    if (!lease->busy)
        wind_up(lease);
}
