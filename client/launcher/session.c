#include "client/launcher/session.h"

#include <poll.h>

#include "client/launcher/tracer/overlay.h"
#include "client/lib/call.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

void session_init(Session *session, void (*exhausted)(void)) {
    *session = (Session){.arena.exhausted = exhausted, .interrupt_fd = -1};
    session->client = nvvmc_client_new(NULL, 0);
    session->queue = nvvmc_queue_new(session->client);
    if (!session->queue)
        exhausted();
}

void session_deinit(Session *session) {
    if (session->folder)
        remove_tree(session->folder);
    nvvmc_queue_free(session->queue);
    nvvmc_client_free(session->client);
    array_foreach (reply, &session->replies)
        nvvmc_reply_free(*reply);
    arena_deinit(&session->arena);
}

int session_decline(Session *session, LaunchOutcome outcome, const char *format, ...) {
    va_list arguments;

    if (session->reason)
        return -ECANCELED;
    va_start(arguments, format);
    session->reason = arena_vprintf(&session->arena, format, arguments);
    va_end(arguments);
    session->outcome = outcome;
    return -ECANCELED;
}

void session_explain(Session *session, const char *format, ...) {
    va_list arguments;

    if (!session->explain)
        return;
    va_start(arguments, format);
    const char *line = arena_vprintf(&session->arena, format, arguments);
    va_end(arguments);
    write_all(STDERR_FILENO, bytes_of_string(arena_printf(&session->arena, "nvvmc: %s\n", line)));
}

Bytes session_take_buffer(Session *session, Buffer *buffer) {
    if (buffer->failed)
        session->arena.exhausted();

    Bytes bytes = BYTES(arena_copy(&session->arena, buffer_bytes(buffer)), buffer->size);
    buffer_deinit(buffer);
    *buffer = (Buffer){0};
    return bytes;
}

const char *session_folder(Session *session) {
    const char *parent = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";

    if (session->folder)
        return session->folder;
    if (session->before_work)
        session->before_work(session);

    parent = path_make_absolute(parent, &session->arena) ?: parent;
    session->folder = mkdtemp(arena_printf(&session->arena, "%s/nvvmc-XXXXXX", parent));
    if (!session->folder)
        session_decline(session, LAUNCH_LOCAL_ERROR, "cannot make a folder in %s: %m", parent);
    return session->folder;
}

int session_write_file(Session *session, const char *name, Bytes data) {
    if (!session_folder(session))
        return -ECANCELED;

    const char *path = arena_printf(&session->arena, "%s/%s", session->folder, name);
    int r = write_file_atomically(path, data, 0600);
    if (r < 0)
        return session_decline(session, LAUNCH_LOCAL_ERROR, "cannot write %s: %s", path,
                               strerror(-r));
    return 0;
}

int session_read_file(Session *session, const char *name, Bytes *data) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    const char *path = arena_printf(&session->arena, "%s/%s", session->folder, name);

    int r = read_file(path, FRAME_MAX_BODY, &file);
    if (r < 0)
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND, "cannot read %s: %s", path,
                               strerror(-r));
    *data = session_take_buffer(session, &file);
    unlink(path);
    return 0;
}

int session_overlay_file(Session *session, const char *path, Bytes text) {
    char stand_in[PATH_MAX];

    /* No compiler can find a file whose folder is missing. */
    if (!overlay_path("", AT_FDCWD, path, stand_in))
        return 0;
    session->has_overlay = true;
    return session_write_file(session, basename(stand_in), text);
}

static NvvmcReply *receive(Session *session, int timeout_ms) {
    NvvmcReply *reply = nvvmc_queue_next(session->queue, timeout_ms);

    if (reply)
        *array_push(&session->arena, &session->replies) = reply;
    return reply;
}

NvvmcReply *session_next_reply(Session *session) {
    while (session->replies_seen < session->replies.count || receive(session, 0)) {
        NvvmcReply *reply = session->replies.items[session->replies_seen++];

        if (reply->context)
            return reply;
    }
    return NULL;
}

/* Returns the reply that is to be filled. */
static const NvvmcReply *send_command(Session *session, FrameType type, ControlRequest meta,
                                      BytesList blobs) {
    Frame frame = {.type = type};

    array_foreach (blob, &blobs)
        *array_push(&session->arena, &frame.blobs) = *blob;
    if (frame_set_meta(&frame, &control_request_schema, &meta, &session->arena) < 0 ||
        queue_add_command(session->queue, &frame) < 0)
        session->arena.exhausted();
    return container_of(session->queue->waiting.previous, Call, link)->reply;
}

int session_get_record(Session *session, Bytes key, bool remote, Bytes *value) {
    const NvvmcReply *reply = send_command(
        session, FRAME_GET_RECORD, (ControlRequest){.remote = remote}, (BytesList){&key, 1});

    for (const NvvmcReply *next; (next = receive(session, -1)) && next != reply;)
        continue;
    if (reply->fields.status != STATUS_OK)
        return session_decline(session, LAUNCH_SERVICE_ERROR, "%s", nvvmc_reply_message(reply));
    *value = reply->blobs.count > 0 ? reply->blobs.items[0] : (Bytes){0};
    return 0;
}

void session_put_record(Session *session, Bytes key, Bytes value, bool remote) {
    send_command(session, FRAME_PUT_RECORD, (ControlRequest){.remote = remote},
                 (BytesList){(Bytes[]){key, value}, 2});
}

bool session_is_interrupted(const Session *session) {
    return session->interrupt_fd >= 0 &&
           poll(&(struct pollfd){session->interrupt_fd, POLLIN}, 1, 0) > 0;
}

/* A daemon that has just let us down is not waited for again. */
static bool has_lost_daemon(const Session *session) {
    array_foreach (reply, &session->replies)
        if ((*reply)->fields.status == STATUS_UNAVAILABLE)
            return true;
    return false;
}

void session_report(Session *session) {
    if (has_lost_daemon(session))
        return;
    send_command(session, FRAME_COUNT, (ControlRequest){.launch = session->outcome},
                 (BytesList){0});
    while (receive(session, -1))
        continue;
}
