#include "daemon/server/transfer.h"

#include "cache/remote/signed_entry.h"
#include "cache/remote/store.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* An export's reply ends with the entry that takes it past either. */
#define PAGE_BYTES MIB
#define PAGE_ENTRIES 1024

/* A domain that has a namespace, and who pays for what is imported into it. */
typedef struct Mapping {
    const char *space;
    Address home; /* without a key */
} Mapping;

typedef struct Transfer {
    PendingCall call;
    Arena arena;
    DiskTier *disk;
    const Keyring *keyring;
    ARRAY(Mapping) mappings; /* a copy, since the configuration may be reloaded meanwhile */
    BytesList entries;
    int error;

    /* Export. */
    Address cursor; /* the last entry looked at; without a domain before the first */
    size_t page_bytes;
    bool has_more;

    /* Import. */
    Blob *request;
    uint64_t imported, rejected, untrusted, foreign;
} Transfer;

static void add_mapping(Transfer *transfer, const char *space, const char *domain, uid_t sender) {
    Mapping *mapping = array_push(&transfer->arena, &transfer->mappings);
    const char *uid = startswith(domain, "user-");

    mapping->space = arena_strdup(&transfer->arena, space);
    mapping->home.owner = uid ? (uint32_t)strtoul(uid, NULL, 10) : sender;
    address_set_domain(&mapping->home, bytes_of_string(domain));
}

/* NULL, after answering, if it is refused. */
static Transfer *transfer_new(Connection *connection, uint32_t id) {
    _cleanup_free_ Transfer *transfer = must_new(Transfer);
    const Server *server = connection->server;
    const Config *config = server->config;
    uid_t sender = connection->identity.uid;

    if (config->shared && config->namespaces.count == 0) {
        connection_refuse(connection, id, STATUS_DENIED,
                          "no results may leave or enter this daemon: it has no [namespaces]");
        return NULL;
    }
    if (!call_begin(&transfer->call, connection, id))
        return NULL;

    transfer->arena = MUST_ARENA;
    transfer->disk = server->engine->disk;
    transfer->keyring = remote_keyring(server->engine->remote);
    if (config->shared)
        array_foreach (space, &config->namespaces)
            add_mapping(transfer, space->name, space->value, sender);
    else
        add_mapping(transfer, config->remote_namespace, connection->identity.domain, sender);
    return TAKE_PTR(transfer);
}

/* Takes the reply. */
static void transfer_end(Transfer *transfer, cJSON *reply, BytesList blobs) {
    PendingCall *call = &transfer->call;

    if (transfer->error < 0) {
        cJSON_Delete(reply);
        connection_refuse(call->connection, call->id, STATUS_INTERNAL, "cannot %s: %s",
                          transfer->request ? "write to the cache" : "sign an entry",
                          strerror(-transfer->error));
    } else {
        connection_answer(call->connection, call->id, reply, blobs);
    }
    call_end(call);
    blob_unref(transfer->request);
    arena_deinit(&transfer->arena);
    free(transfer);
}

/* Export. A cursor is DOMAIN/KEY. */

static bool parse_cursor(Address *address, const char *cursor) {
    const char *slash = strchr(cursor, '/');

    return slash && address_set_domain(address, BYTES(cursor, (size_t)(slash - cursor))) &&
           digest_parse(&address->key, slash + 1);
}

static const char *space_of(const Transfer *transfer, const char *domain) {
    array_foreach (mapping, &transfer->mappings)
        if (streq(mapping->home.domain, domain))
            return mapping->space;
    return NULL;
}

static bool export_entry(void *context, const Address *address) {
    Transfer *transfer = context;
    const char *space = space_of(transfer, address->domain);
    _cleanup_(blob_unrefp) Blob *value = space ? disk_tier_peek(transfer->disk, address) : NULL;
    _cleanup_(buffer_deinit) Buffer entry = {0};

    if (!value)
        return true;

    Address abroad = remote_address(space, &address->key);

    transfer->error = signed_entry_write(&entry, transfer->keyring, &abroad, blob_bytes(value));
    if (transfer->error < 0 || entry.size > STORE_MAX_ENTRY)
        return transfer->error == 0;

    *array_push(&transfer->arena, &transfer->entries) =
        BYTES(arena_copy(&transfer->arena, buffer_bytes(&entry)), entry.size);
    transfer->cursor = *address;
    transfer->page_bytes += entry.size;
    transfer->has_more =
        transfer->page_bytes >= PAGE_BYTES || transfer->entries.count >= PAGE_ENTRIES;
    return !transfer->has_more;
}

static void export_page(void *context) {
    Transfer *transfer = context;
    Address after = transfer->cursor;

    disk_tier_walk(transfer->disk, after.domain[0] ? &after : NULL, export_entry, transfer);
}

static void on_exported(void *context) {
    Transfer *transfer = context;
    cJSON *reply = must(cJSON_CreateObject());
    char hex[DIGEST_HEX_SIZE];

    bytes_to_hex(digest_bytes(&transfer->cursor.key), hex);
    if (transfer->has_more)
        must(cJSON_AddStringToObject(
            reply, "cursor",
            arena_printf(&transfer->arena, "%s/%s", transfer->cursor.domain, hex)));
    transfer_end(transfer, reply, transfer->entries);
}

static void start_export(Connection *connection, uint32_t id, const Address *cursor) {
    Transfer *transfer = transfer_new(connection, id);

    if (!transfer)
        return;
    if (!cursor->domain[0])
        log_event("export", "uid", DECIMAL(connection->identity.uid));
    transfer->cursor = *cursor;
    offload(connection->server->loop, export_page, on_exported, transfer);
}

void transfer_export(Connection *connection, const Command *command) {
    Address cursor = {0};

    if (!keyring_can_sign(remote_keyring(connection->server->engine->remote))) {
        connection_refuse(connection, command->id, STATUS_DENIED,
                          "an export is signed, and the daemon has no key: make one with `nvvmc "
                          "keygen FILE`, and name it with --remote-key or as key in [remote]");
    } else if (command->meta.cursor && !parse_cursor(&cursor, command->meta.cursor)) {
        connection_refuse(connection, command->id, STATUS_BAD_REQUEST,
                          "the cursor is not one that an export gave");
    } else if (connection_has_room(connection, command->id, PAGE_BYTES)) {
        start_export(connection, command->id, &cursor);
    }
}

/* Import. */

/* Stores it in each domain of its namespace. -ENXIO if there is none. */
static int import_entry(Transfer *transfer, Bytes bytes) {
    _cleanup_(blob_unrefp) Blob *value = NULL;
    Entry entry;
    int r = signed_entry_parse(&entry, transfer->keyring, bytes) ?: entry_unpack(&entry, &value);

    if (r != 0)
        return r;
    r = -ENXIO;
    array_foreach (mapping, &transfer->mappings)
        if (streq(mapping->space, entry.address.domain)) {
            mapping->home.key = entry.address.key;
            r = disk_tier_put(transfer->disk, &mapping->home, blob_bytes(value));
            if (r < 0 && r != -EFBIG)
                transfer->error = r;
        }
    return r;
}

static void import_entries(void *context) {
    Transfer *transfer = context;

    for (size_t i = 0; i < transfer->entries.count && transfer->error == 0; i++) {
        int r = import_entry(transfer, transfer->entries.items[i]);

        transfer->imported += r == 0;
        transfer->rejected += r < 0;
        transfer->untrusted += r == -EKEYREJECTED;
        transfer->foreign += r == -ENXIO;
    }
}

#define COUNT(name) FIELD(Transfer, name, NUMBER, .always = true)

static const Schema import_reply_schema =
    SCHEMA(Transfer, COUNT(imported), COUNT(rejected), COUNT(untrusted), COUNT(foreign));

static void on_imported(void *context) {
    Transfer *transfer = context;

    log_event("import", "uid", DECIMAL(transfer->call.connection->identity.uid), "imported",
              DECIMAL(transfer->imported), "rejected", DECIMAL(transfer->rejected));
    transfer_end(transfer, must(schema_to_json(&import_reply_schema, transfer)), (BytesList){0});
}

void transfer_import(Connection *connection, const Command *command) {
    Transfer *transfer = transfer_new(connection, command->id);
    Frame frame = {0};

    if (!transfer)
        return;
    transfer->request = must(arrival_keep(command->arrival));

    Bytes bytes = blob_bytes(transfer->request);

    /* It was parsed once already, on its way here. */
    frame_parse(&frame, &bytes, &transfer->arena);
    transfer->entries = frame.blobs;
    offload(connection->server->loop, import_entries, on_imported, transfer);
}
