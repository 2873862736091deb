#include "daemon/server/connection.h"

#include <inttypes.h>

#include "daemon/util/log.h"

/* The loop parses it, so it bounds how long a request can keep the loop. */
#define MAX_REQUEST_META MIB
#define RETRY_AFTER_MS 50

static Connection *connection_of(Channel *channel) {
    return container_of(channel, Connection, channel);
}

static void connection_unref(Connection *connection) {
    if (--connection->references == 0)
        free(connection);
}

static void send_reply(Connection *connection, uint32_t id, cJSON *json, BytesList blobs) {
    _cleanup_(buffer_deinit) Buffer meta = {0};

    if (json_print(json, &meta) < 0)
        out_of_memory();
    cJSON_Delete(json);
    if (channel_send(&connection->channel, &(Frame){FRAME_REPLY, id, buffer_bytes(&meta), blobs},
                     NULL) < 0)
        connection_close(connection);
}

void connection_answer(Connection *connection, uint32_t id, cJSON *json, BytesList blobs) {
    json = json ?: must(cJSON_CreateObject());
    cJSON_AddStringToObject(json, "status", status_names[STATUS_OK]);
    send_reply(connection, id, json, blobs);
}

void connection_refuse(Connection *connection, uint32_t id, Status status, const char *format,
                       ...) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    CompileReply reply = {.status = status};
    va_list arguments;

    va_start(arguments, format);
    reply.message = arena_vprintf(&arena, format, arguments);
    va_end(arguments);

    if (status == STATUS_BUSY)
        reply.retry_after_ms = RETRY_AFTER_MS;
    if (connection->server->config->log_requests)
        log_event("refused", "uid", DECIMAL(connection->user->uid), "status", status_names[status],
                  "reason", reply.message);
    send_reply(connection, id, must(schema_to_json(&compile_reply_schema, &reply)), (BytesList){0});
}

bool connection_has_room(Connection *connection, uint32_t id, size_t size) {
    const Quota *unsent = &connection->user->output;
    uint64_t limit = connection->server->config->output_size;

    /* One reply always fits, or it could never be had. */
    if (unsent->used == 0 || quota_has_room(unsent, size, limit))
        return true;
    connection_refuse(
        connection, id, STATUS_BUSY,
        "this user's unread replies are at the limit of %" PRIu64 " bytes (output_size)", limit);
    return false;
}

static PendingCall *find_call(Connection *connection, uint32_t id) {
    list_foreach (PendingCall, call, &connection->calls, link)
        if (call->id == id)
            return call;
    return NULL;
}

bool call_begin(PendingCall *call, Connection *connection, uint32_t id) {
    Server *server = connection->server;
    uint64_t limit = server->config->queued_jobs;

    *call = (PendingCall){
        .connection = connection, .id = id, .is_late = server->admission != ADMIT_ALL};
    if (server->admission == ADMIT_NONE) {
        connection_refuse(connection, id, STATUS_SHUTTING_DOWN, "the daemon is shutting down");
    } else if (find_call(connection, id)) {
        connection_refuse(connection, id, STATUS_BAD_REQUEST, "request %u is still in flight", id);
    } else if (!charge_take(&call->job, &connection->user->jobs, 1, limit)) {
        connection_refuse(connection, id, STATUS_BUSY,
                          "this user's work in hand is at the limit of %" PRIu64 " (queued_jobs)",
                          limit);
    } else {
        call->input = TAKE(connection->arriving, (Charge){0});
        list_append(&connection->calls, &call->link);
        connection->references++;
        server->calls += !call->is_late;
        channel_owe(&connection->channel, 1);
        return true;
    }
    return false;
}

void call_end(PendingCall *call) {
    Connection *connection = call->connection;

    list_unlink(&call->link);
    charge_refund(&call->job);
    charge_refund(&call->input);
    connection->server->calls -= !call->is_late;
    connection->server->used_ms = uv_now(connection->server->loop);
    channel_owe(&connection->channel, -1);
    connection_unref(connection);
}

void call_cancel(Connection *connection, const Command *command) {
    PendingCall *call = find_call(connection, command->id);

    if (call && call->cancel)
        call->cancel(call, STATUS_CANCELLED, "the request was cancelled");
}

/* After a bad header there is no telling where the next frame starts. */
static bool refuse_header(Connection *connection, const FrameHeader *header, int error) {
    uint64_t limit = connection->server->config->request_size;

    if (error == -EPROTONOSUPPORT)
        connection_refuse(connection, header->id, STATUS_UNSUPPORTED,
                          "protocol version %u is not known; this daemon speaks %u",
                          header->version, FRAME_VERSION);
    else if (error == -EBADMSG)
        connection_refuse(connection, header->id, STATUS_BAD_REQUEST, "malformed frame: %s",
                          header->id ? "its sizes do not add up"
                                     : "it does not start with NVMD and a header");
    else if (header->body_size > limit)
        connection_refuse(connection, header->id, STATUS_TOO_LARGE,
                          "the request has %u bytes, past the limit of %" PRIu64 " (request_size)",
                          header->body_size, limit);
    else if (header->meta_size > MAX_REQUEST_META || error < 0)
        connection_refuse(connection, header->id, STATUS_TOO_LARGE,
                          "the request is past the limit of 1 MiB of metadata and %u blobs",
                          FRAME_MAX_BLOBS);
    else
        return false;
    channel_finish(&connection->channel);
    return true;
}

static bool on_header(Channel *channel, const FrameHeader *header, int error) {
    Connection *connection = connection_of(channel);
    uint64_t limit = connection->server->config->input_size;

    if (refuse_header(connection, header, error))
        return false;
    /* A frame that says nothing always passes, so that a user at the limit can still cancel. */
    if (header->body_size <= strlen("{}") ||
        charge_take(&connection->arriving, &connection->user->input, header->body_size, limit))
        return true;
    connection_refuse(
        connection, header->id, STATUS_BUSY,
        "this user's requests in hand are at the limit of %" PRIu64 " bytes (input_size)", limit);
    return false;
}

static int decode_control(Command *command, Arena *arena, const char **problem) {
    Bytes bytes = command->arrival->bytes;
    Frame frame;

    *problem = "malformed frame: its sizes do not add up";
    return frame_parse(&frame, &bytes, arena)
               ?: schema_decode(&control_request_schema, frame.meta, SCHEMA_STRICT, &command->meta,
                                arena, problem);
}

static const Route *find_route(const Server *server, unsigned type) {
    for (const Route *route = server->routes; route->handle; route++)
        if (route->type == type)
            return route;
    return NULL;
}

static void route(Connection *connection, const Arrival *arrival) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Command command = {.arrival = arrival, .id = arrival->header.id};
    unsigned type = arrival->header.type;
    const Route *route = find_route(connection->server, type);
    const char *problem = NULL;

    int r = route && !route->decodes_itself ? decode_control(&command, &arena, &problem) : 0;
    if (!route)
        connection_refuse(connection, command.id, STATUS_UNSUPPORTED, "unknown frame type %u",
                          type);
    else if (r < 0)
        connection_refuse(connection, command.id,
                          r == -EOPNOTSUPP ? STATUS_UNSUPPORTED : STATUS_BAD_REQUEST, "%s",
                          problem);
    else if (route->privileged && !connection->identity.administrator)
        connection_refuse(connection, command.id, STATUS_DENIED, "only an administrator may %s",
                          route->privileged);
    else
        route->handle(connection, &command);
}

static void on_frame(Channel *channel, const Arrival *arrival) {
    Connection *connection = connection_of(channel);

    connection->server->used_ms = uv_now(connection->server->loop);
    route(connection, arrival);
    charge_refund(&connection->arriving);
}

static void on_hang_up(Channel *channel) {
    connection_close(connection_of(channel));
}

static void on_closed(Channel *channel) {
    connection_unref(connection_of(channel));
}

void connection_close(Connection *connection) {
    if (connection->channel.closing)
        return;

    list_unlink(&connection->link);
    charge_refund(&connection->slot);
    charge_refund(&connection->arriving);
    channel_close(&connection->channel);
    list_foreach (PendingCall, call, &connection->calls, link)
        if (call->cancel)
            call->cancel(call, STATUS_CANCELLED, "the client has gone");
}

static void turn_away(Connection *connection) {
    log_at(LOG_WARNING, "denied", "uid", DECIMAL(connection->identity.uid));
    connection_refuse(connection, 0, STATUS_DENIED,
                      connection->server->config->shared
                          ? "user %u is not among this daemon's allowed users and groups"
                          : "user %u may not use another user's private daemon",
                      connection->identity.uid);
    connection_close(connection);
}

void connection_open(Server *server, int fd) {
    static const ChannelHooks hooks = {on_header, on_frame, on_hang_up, on_closed};
    const Config *config = server->config;
    Identity identity;

    if (identity_of_peer(&identity, fd, config) < 0) {
        close(fd);
        return;
    }

    Connection *connection = must_new(Connection);
    User *user = users_get(&server->users, identity.uid, server->loop);
    *connection =
        (Connection){.references = 1, .server = server, .user = user, .identity = identity};
    list_init(&connection->calls);
    list_append(&server->connections, &connection->link);
    channel_open(&connection->channel, server->loop, fd, &hooks);
    connection->channel.output_quota = &user->output;
    connection->channel.output_limit = config->output_size;

    if (!identity.allowed) {
        turn_away(connection);
    } else if (!charge_take(&connection->slot, &user->connections, 1, config->connections)) {
        connection_refuse(connection, 0, STATUS_BUSY,
                          "this user is at the limit of %" PRIu64 " (connections)",
                          config->connections);
        connection_close(connection);
    }
}

void connection_watch(Connection *connection) {
    uint64_t limit_ms = connection->server->config->stall_ms;

    if (channel_stalled_ms(&connection->channel) <= limit_ms)
        return;
    connection_refuse(connection, 0, STATUS_TIMEOUT,
                      "a frame stalled for over %g s (stall_timeout)", (double)limit_ms / 1000);
    connection_close(connection);
}

void connection_reconfigure(Connection *connection) {
    const Config *config = connection->server->config;

    connection->channel.output_limit = config->output_size;
    if (identity_of_peer(&connection->identity, connection->channel.fd, config) < 0 ||
        !connection->identity.allowed)
        turn_away(connection);
}
