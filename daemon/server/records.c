#include "daemon/server/records.h"

#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* The loop hashes it. */
#define LONGEST_KEY MIB
/* A step's key begins with KEY_NAME. */
#define KEY_RECORD 'r'

typedef struct RecordCall {
    PendingCall call;
    Engine *engine;
    Address address;
    Blob *frame, *value;
    Bytes unkept; /* the value, in the frame */
    bool publish;
    RemoteCall *fetch;
} RecordCall;

/* NULL if the user's records stay on this machine. */
static const char *space_of(const RecordCall *record) {
    const Config *config = record->engine->config;

    return config->remote.url ? config_namespace_of(config, record->address.domain) : NULL;
}

static void end(RecordCall *record) {
    call_end(&record->call);
    blob_unref(record->frame);
    blob_unref(record->value);
    free(record);
}

static void finish(RecordCall *record, bool send_value) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Connection *connection = record->call.connection;
    Bytes value = send_value && record->value ? blob_bytes(record->value) : (Bytes){0};
    Frame frame = {FRAME_REPLY, record->call.id,
                   .blobs = {.items = &value, .count = value.size > 0}};

    if (frame_set_meta(&frame, &compile_reply_schema, &(CompileReply){STATUS_OK}, &arena) < 0)
        out_of_memory();
    if (connection_has_room(connection, frame.id, value.size))
        channel_send(&connection->channel, &frame, &record->value);
    end(record);
}

static void keep_in_memory(const RecordCall *record) {
    const Address *address = &record->address;

    memory_tier_put(record->engine->results, address->domain, address->owner,
                    digest_bytes(&address->key), record->value);
}

/* NULL after answering. */
static RecordCall *begin(Connection *connection, const Command *command, size_t blob_count) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(buffer_deinit) Buffer fields = {0};
    _cleanup_(blob_unrefp) Blob *bytes = must(arrival_keep(command->arrival));
    _cleanup_free_ RecordCall *record = must_new(RecordCall);
    Bytes rest = blob_bytes(bytes);
    Frame frame;

    if (frame_parse(&frame, &rest, &arena) < 0 || frame.blobs.count != blob_count ||
        frame_blob(&frame, 0).size > LONGEST_KEY) {
        connection_refuse(connection, command->id, STATUS_BAD_REQUEST,
                          "the blobs are a key of at most 1 MiB, and to put a record, its value");
        return NULL;
    }
    if (!call_begin(&record->call, connection, command->id))
        return NULL;

    key_add_field(&fields, KEY_RECORD, frame_blob(&frame, 0));
    if (fields.failed)
        out_of_memory();
    record->engine = connection->server->engine;
    record->address =
        (Address){.owner = connection->user->uid, .key = digest_of(buffer_bytes(&fields))};
    stpcpy(record->address.domain, connection->user->own_domain);
    record->frame = TAKE_PTR(bytes);
    record->unkept = frame_blob(&frame, 1);
    return TAKE_PTR(record);
}

/* A cache that cannot be written fails nothing. */
static void on_written(void *context, const DiskAccess *access) {
    RecordCall *record = context;
    const char *space = space_of(record);

    (void)access;
    keep_in_memory(record);
    if (space && record->publish)
        remote_publish(record->engine->remote, space, &record->address.key, record->value, NULL);
    finish(record, false);
}

static void copy_value(void *context) {
    RecordCall *record = context;

    record->value = must(blob_copy(record->unkept));
}

static void on_copied(void *context) {
    RecordCall *record = context;

    disk_queue_add(&record->engine->disk_queue, (DiskAccess){record->address, record->value},
                   on_written, record);
}

void records_put(Connection *connection, const Command *command) {
    RecordCall *record = begin(connection, command, 2);

    if (!record)
        return;
    record->publish = command->meta.remote;
    offload(connection->server->loop, copy_value, on_copied, record);
}

static void on_fetched(void *context, RemoteAnswer answer) {
    RecordCall *record = context;

    record->value = blob_ref(answer.value);
    finish(record, true);
}

/* A fetch does not keep the loop alive, so it must not outlast its connection. */
static void cancel_fetch(PendingCall *call, Status status, const char *message) {
    RecordCall *record = container_of(call, RecordCall, call);

    remote_call_cancel(record->fetch);
    connection_refuse(call->connection, call->id, status, "%s", message);
    end(record);
}

/* A record can be replaced, so which of two copies to keep is the client's to say. */
static void fetch(RecordCall *record) {
    Remote *remote = record->engine->remote;
    const char *space = space_of(record);

    if (!space || !remote_worth_asking(remote, 0)) {
        finish(record, true);
        return;
    }
    record->call.cancel = cancel_fetch;
    record->fetch = remote_fetch(remote, space, &record->address.key, false, on_fetched, record);
}

static void on_read(void *context, const DiskAccess *access) {
    RecordCall *record = context;

    record->value = blob_ref(access->value);
    if (record->value)
        keep_in_memory(record);
    finish(record, true);
}

void records_get(Connection *connection, const Command *command) {
    RecordCall *record = begin(connection, command, 1);

    if (!record)
        return;
    if (command->meta.remote) {
        fetch(record);
        return;
    }

    const Address *address = &record->address;
    record->value =
        memory_tier_get(record->engine->results, address->domain, digest_bytes(&address->key));
    if (record->value) {
        disk_tier_touch(record->engine->disk, address);
        finish(record, true);
    } else {
        disk_queue_add(&record->engine->disk_queue, (DiskAccess){*address}, on_read, record);
    }
}
