/* Uploads, from a bounded queue. A step's lease lasts until its result is there to be found. */

#include "cache/remote/signed_entry.h"
#include "daemon/remote/private.h"

#define MAX_QUEUED_UPLOADS 1024
/* The last one in may go past this, or a large result would never leave. */
#define MAX_QUEUED_BYTES (64 * MIB)

typedef struct Upload {
    RemoteOperation operation;
    Remote *remote;
    Blob *value;
    RemoteLease *lease;
} Upload;

static int run_upload(RemoteOperation *operation, Store *store) {
    Upload *upload = container_of(operation, Upload, operation);
    _cleanup_(buffer_deinit) Buffer entry = {0};
    int r = signed_entry_write(&entry, upload->remote->keyring, &operation->address,
                               blob_bytes(upload->value));

    if (r < 0)
        return r;
    if (entry.size > STORE_MAX_ENTRY)
        return -EFBIG;
    return store->config->kind->put(store, &operation->address, buffer_bytes(&entry));
}

static void on_upload_done(RemoteOperation *operation) {
    Upload *upload = container_of(operation, Upload, operation);
    Remote *remote = upload->remote;

    if (operation->result == 0) {
        remote->counters.uploads++;
        remote_note_write(remote);
    } else {
        remote->counters.uploads_dropped++;
    }
    remote->counters.uploads_queued--;
    remote->upload_bytes -= upload->value->size;
    remote_lease_release(upload->lease);
    blob_unref(upload->value);
    free(upload);
}

void remote_publish(Remote *remote, const char *space, const Digest *key, Blob *value,
                    RemoteLease *lease) {
    if (!remote_takes_writes(remote) || remote->counters.uploads_queued >= MAX_QUEUED_UPLOADS ||
        remote->upload_bytes >= MAX_QUEUED_BYTES) {
        remote->counters.uploads_dropped += remote->store.kind && !remote->read_only;
        remote_lease_release(lease);
        return;
    }

    Upload *upload = must_new(Upload);

    *upload = (Upload){
        .operation = {.run = run_upload,
                      .done = on_upload_done,
                      .address = remote_address(space, key)},
        .remote = remote,
        .value = blob_ref(value),
        .lease = lease,
    };
    remote->counters.uploads_queued++;
    remote->upload_bytes += value->size;
    remote_send(remote, remote->uploaders, &upload->operation);
}
