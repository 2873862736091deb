#include "daemon/request/reply_cache.h"

#include "daemon/request/explain.h"
#include "daemon/toolkit/notices.h"
#include "daemon/util/log.h"

/* The loop hashes and compares a request: a third of a millisecond at this size. */
#define LARGEST_REQUEST (4 * MIB)
#define LARGEST_OUTPUT (16 * MIB)
/* These hits go past the steps' entries, which would look unused. So they are walked anew. */
#define LIFETIME_MS (5 * 60 * UINT64_C(1000))

/* cached := ReplyHead name NUL parts reply-frame */
typedef struct ReplyHead {
    ReplyFacts facts;
    uint64_t expires_ms;
    size_t name_size, parts_size;
} ReplyHead;

static bool is_still_true(const ReplyHead *head, Connection *connection) {
    Server *server = connection->server;
    Toolkit *toolkit = catalog_by_id(&server->catalog, head->facts.toolkit_id);

    /* One look serves all the requests that had been sent before it. */
    if (connection->noticed_read != connection->channel.reads)
        notices_collect();
    connection->noticed_read = connection->channel.reads;
    return toolkit && uv_now(server->loop) < head->expires_ms &&
           toolkit_is_known_unchanged(toolkit, server->loop);
}

bool reply_cache_answer(Connection *connection, const Command *command) {
    Server *server = connection->server;
    Bytes request = command->arrival->bytes;
    uint64_t started_usec = now_usec();
    ReplyHead head;

    if (!reply_cache_can_keep(request, 0))
        return false;

    _cleanup_(blob_unrefp) Blob *cached =
        memory_tier_get(server->replies, connection->identity.domain, request);
    if (!cached)
        return false;

    Reader reader = {.rest = blob_bytes(cached)};
    memcpy(&head, reader_bytes(&reader, sizeof head).data, sizeof head);
    if (!is_still_true(&head, connection))
        return false;

    const char *name = (const char *)reader_bytes(&reader, head.name_size).data;
    explain_remember(server, connection->user, name, reader_bytes(&reader, head.parts_size));
    if (!connection_has_room(connection, command->id, reader.rest.size))
        return true;

    Counters *counters = &connection->user->counters;
    channel_send_bytes(&connection->channel, command->id, cached, reader.rest);
    counters->requests++;
    counters->saved_usec += head.facts.worker_usec;
    counters_answer(counters, CACHE_HIT, head.facts.status, now_usec() - started_usec);
    if (server->config->log_requests)
        log_event("compile", "uid", DECIMAL(connection->user->uid), "name", name, "status",
                  status_names[head.facts.status], "cache", cache_use_names[CACHE_HIT]);
    return true;
}

bool reply_cache_can_keep(Bytes request, size_t output_size) {
    return request.size <= LARGEST_REQUEST && output_size <= LARGEST_OUTPUT;
}

void reply_cache_put(const Connection *connection, const char *domain, Bytes request,
                     const Frame *reply, ReplyFacts facts, const char *name, Bytes parts) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    Server *server = connection->server;
    ReplyHead head = {facts, uv_now(server->loop) + LIFETIME_MS, strlen(name) + 1, parts.size};

    buffer_add(&bytes, BYTES(&head, sizeof head));
    buffer_add(&bytes, BYTES(name, head.name_size));
    buffer_add(&bytes, parts);

    _cleanup_(blob_unrefp) Blob *cached =
        frame_write(reply, &bytes) < 0 ? NULL : blob_copy(buffer_bytes(&bytes));
    if (cached)
        memory_tier_put(server->replies, domain, connection->user->uid, request, cached);
}
