#include "daemon/executor/farm/grpc.h"

#include <endian.h>
#include <poll.h>
#include <stdio.h>

#include "cache/remote/store.h"
#include "cache/remote/text_file.h"
#include "daemon/util/log.h"

#define URL_PATTERN "^grpc(s?)://((\\[([0-9a-fA-F:.]+)\\]|([A-Za-z0-9_.-]+)):([0-9]{1,5}))/?$"
/* message := is_compressed:u8 size:u32be bytes */
#define PREFIX_SIZE 5
/* Servers keep to 4 MiB. */
#define LARGEST_MESSAGE (16 * MIB)
/* HTTP/2's own 64 KiB would make a download wait for a round trip that often. */
#define WINDOW_SIZE ((int32_t)(4 * MIB))
#define NO_STATUS (-1)

static int load_identity(SSL_CTX *tls, const FarmConfig *config, Buffer *problem) {
    const char *key_file = config->key_file ?: config->certificate_file;

    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* or it would ask at the terminal */
    if (SSL_CTX_use_certificate_chain_file(tls, config->certificate_file) &&
        SSL_CTX_use_PrivateKey_file(tls, key_file, SSL_FILETYPE_PEM))
        return 0;
    buffer_printf(problem, "cannot read a certificate from %s, and its key in PEM from %s",
                  config->certificate_file, key_file);
    return -EINVAL;
}

/* Read for each call, since tokens are short-lived and get replaced. */
static int read_authorization(const char *token_file, Buffer *value, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer storage = {0};
    Bytes token;
    int r = text_file_read(token_file, "farm's token file", &storage, &token, problem);

    if (r < 0)
        return r;
    if (!nghttp2_check_header_value(token.data, token.size)) {
        buffer_printf(problem, "the farm's token file %s must hold one line of text", token_file);
        return -EINVAL;
    }
    buffer_add_string(value, "Bearer ");
    buffer_add(value, token);
    return 0;
}

int grpc_server_init(GrpcServer *server, const FarmConfig *config, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer authorization = {0};
    const char *groups[STORE_URL_GROUPS], *wrong = NULL;

    *server = (GrpcServer){.arena = MUST_ARENA, .token_file = config->token_file};
    if (!store_match(URL_PATTERN, config->url, groups, &server->arena) ||
        strtoul(groups[6], NULL, 10) > UINT16_MAX)
        wrong = "the executor's URL is grpc://HOST:PORT or grpcs://HOST:PORT";
    else if (!groups[1] && (config->ca_file || config->certificate_file))
        wrong = "the executor's ca and certificate are only for a grpcs:// URL";
    else if (config->key_file && !config->certificate_file)
        wrong = "the executor's key needs its certificate";
    if (wrong) {
        buffer_add_string(problem, wrong);
        return -EINVAL;
    }

    server->authority = groups[2];
    server->host = groups[4] ?: groups[5];
    server->port = groups[6];
    if (config->token_file && read_authorization(config->token_file, &authorization, problem) < 0)
        return -EINVAL;
    if (!groups[1])
        return 0;
    server->tls = tls_context_new(config->ca_file, problem);
    if (!server->tls)
        return -EINVAL;
    SSL_CTX_set_alpn_protos(server->tls, (const uint8_t *)"\2h2", 3);
    return config->certificate_file ? load_identity(server->tls, config, problem) : 0;
}

void grpc_server_deinit(GrpcServer *server) {
    SSL_CTX_free(server->tls);
    arena_deinit(&server->arena);
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size);
}

static void keep(void *arena, void *pointer) {
    (void)arena, (void)pointer;
}

void *message_unpack(const ProtobufCMessageDescriptor *type, Bytes bytes, Arena *arena) {
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep, arena}, bytes.size,
                                     bytes.data);
}

Bytes message_pack(const ProtobufCMessage *message, Arena *arena) {
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message) + 1);

    return BYTES(data, protobuf_c_message_pack(message, data));
}

const char *grpc_status_name(int status) {
    static const char *const names[] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };

    return (size_t)status < ARRAY_SIZE(names) ? names[status] : "no status of gRPC's";
}

int grpc_fail(GrpcChannel *channel, int error, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(channel->problem, sizeof channel->problem, format, arguments);
    va_end(arguments);
    return error;
}

/* What nghttp2 calls. */

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    GrpcChannel *channel = context;
    int number = (int)strtol((const char *)value, NULL, 10);

    (void)session, (void)name_size, (void)value_size, (void)flags;
    if (frame->hd.stream_id != channel->stream)
        return 0;
    if (streq((const char *)name, "grpc-status"))
        channel->status = number;
    /* A proxy that turns us away may know nothing of gRPC. */
    if (streq((const char *)name, ":status") && (number == 401 || number == 403))
        channel->status = number == 401 ? GRPC_UNAUTHENTICATED : GRPC_PERMISSION_DENIED;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *context) {
    GrpcChannel *channel = context;

    (void)session, (void)flags;
    if (stream == channel->stream)
        buffer_add(&channel->received, BYTES(data, size));
    return channel->received.failed || channel->received.size > 2 * LARGEST_MESSAGE
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : 0;
}

static int on_stream_end(nghttp2_session *session, int32_t stream, uint32_t error, void *context) {
    GrpcChannel *channel = context;

    (void)session, (void)error;
    if (stream == channel->stream)
        channel->stream = 0;
    return 0;
}

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *space, size_t size,
                         uint32_t *flags, nghttp2_data_source *source, void *context) {
    GrpcChannel *channel = context;
    size_t left = stream == channel->stream ? channel->sending.size - channel->sent : 0;

    (void)session, (void)source;
    if (left == 0)
        return NGHTTP2_ERR_DEFERRED;
    size = MIN(size, left);
    memcpy(space, channel->sending.data + channel->sent, size);
    channel->sent += size;
    if (size == left && channel->has_sent_all)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

/* The connection. */

void grpc_channel_close(GrpcChannel *channel) {
    buffer_deinit(&channel->sending);
    buffer_deinit(&channel->received);
    if (!channel->session)
        return;
    nghttp2_session_del(TAKE_PTR(channel->session));
    SSL_free(TAKE_PTR(channel->tls));
    close(channel->fd);
    channel->output = (Bytes){0};
    channel->stream = 0;
}

static int hang_up(GrpcChannel *channel, int error) {
    grpc_fail(channel, error, "%s: %s", basename(channel->method),
              tls_problem(channel->tls, error));
    grpc_channel_close(channel);
    return error;
}

static int channel_connect(GrpcChannel *channel) {
    static const nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                                  WINDOW_SIZE};
    const GrpcServer *server = channel->server;
    nghttp2_session_callbacks *callbacks;
    int fd = socket_connect_tcp(server->host, server->port,
                                deadline_in(channel->timeout_ms, channel->cancel_fd));

    if (fd < 0)
        return grpc_fail(channel, fd, "cannot connect: %s", strerror(-fd));
    channel->fd = fd;
    channel->tls = server->tls ? must(tls_new(server->tls, fd, server->host)) : NULL;

    if (nghttp2_session_callbacks_new(&callbacks) < 0)
        out_of_memory();
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_end);
    if (nghttp2_session_client_new(&channel->session, callbacks, channel) < 0 ||
        nghttp2_submit_settings(channel->session, 0, &window, 1) < 0 ||
        nghttp2_session_set_local_window_size(channel->session, 0, 0, WINDOW_SIZE) < 0)
        out_of_memory();
    nghttp2_session_callbacks_del(callbacks);
    return 0;
}

/* These two return whether they moved anything, and else add what they wait for to `events`. */

static int write_some(GrpcChannel *channel, short *events) {
    Bytes *output = &channel->output;
    short awaited = 0;
    ssize_t n = (ssize_t)output->size ?: nghttp2_session_mem_send(channel->session, &output->data);

    if (n <= 0)
        return n < 0 ? -EPROTO : false;
    output->size = (size_t)n;
    n = tls_write(channel->tls, channel->fd, *output, &awaited);
    if (n > 0)
        *output = BYTES(output->data + n, output->size - (size_t)n);
    *events |= awaited;
    return n == -EAGAIN ? false : n < 0 ? (int)n : true;
}

static int read_some(GrpcChannel *channel, short *events) {
    uint8_t chunk[64 * KIB];
    short awaited = 0;
    ssize_t n = tls_read(channel->tls, channel->fd, chunk, sizeof chunk, &awaited);

    *events |= awaited;
    if (n < 0)
        return n == -EAGAIN ? false : (int)n;
    return nghttp2_session_mem_recv(channel->session, chunk, (size_t)n) < 0 ? -EPROTO : true;
}

/* Moves bytes both ways, until the call has ended or the condition holds. */
static int exchange_until(GrpcChannel *channel, bool (*holds)(const GrpcChannel *),
                          uint64_t timeout_ms) {
    Deadline deadline = deadline_in(timeout_ms, channel->cancel_fd);

    while (channel->stream && !holds(channel)) {
        short events = 0;
        int r = write_some(channel, &events) ?: read_some(channel, &events);

        if (r == 0 && channel->stream && !holds(channel))
            r = socket_wait(channel->fd, events, deadline);
        if (r >= 0 && now_usec() > deadline.usec)
            r = -ETIMEDOUT;
        if (r < 0)
            return hang_up(channel, r);
    }
    return 0;
}

/* Calls. */

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

/* Servers and firewalls close idle connections. */
static bool is_still_connected(GrpcChannel *channel) {
    short events = 0;
    int r;

    while ((r = read_some(channel, &events)) > 0 && channel->received.size == 0)
        ;
    return r == 0 && nghttp2_session_check_request_allowed(channel->session);
}

int grpc_start(GrpcChannel *channel, const char *method) {
    _cleanup_(buffer_deinit) Buffer authorization = {0}, problem = {0};
    const GrpcServer *server = channel->server;

    buffer_truncate(&channel->received, 0);
    if (channel->session && (channel->stream || !is_still_connected(channel)))
        grpc_channel_close(channel);
    if (server->token_file && read_authorization(server->token_file, &authorization, &problem) < 0)
        return grpc_fail(channel, -EACCES, "%s", buffer_string(&problem));

    int r = channel->session ? 0 : channel_connect(channel);
    if (r < 0)
        return r;

    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", server->tls ? "https" : "http"),
        header(":authority", server->authority),
        header(":path", method),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        header("user-agent", "nvvmd/" NVVMD_VERSION),
        header("authorization", buffer_string(&authorization)),
    };

    buffer_truncate(&channel->sending, 0);
    channel->method = method;
    channel->sent = 0;
    channel->has_sent_all = false;
    channel->status = NO_STATUS;
    channel->stream = nghttp2_submit_request(
        channel->session, NULL, headers, ARRAY_SIZE(headers) - !server->token_file,
        &(nghttp2_data_provider){.read_callback = give_data}, NULL);
    return channel->stream < 0 ? hang_up(channel, -EPROTO) : 0;
}

/* A server that has given its status need not read on. */
static bool has_sent(const GrpcChannel *channel) {
    return channel->sent == channel->sending.size || channel->status != NO_STATUS;
}

int grpc_send(GrpcChannel *channel, const ProtobufCMessage *message, bool is_last) {
    size_t size = protobuf_c_message_get_packed_size(message);

    buffer_truncate(&channel->sending, 0);

    uint8_t *space = must(buffer_extend(&channel->sending, PREFIX_SIZE + size));

    space[0] = false;
    memcpy(space + 1, &(uint32_t){htobe32((uint32_t)size)}, sizeof(uint32_t));
    protobuf_c_message_pack(message, space + PREFIX_SIZE);
    channel->sent = 0;
    channel->has_sent_all = is_last;
    nghttp2_session_resume_data(channel->session, channel->stream);
    return exchange_until(channel, has_sent, channel->timeout_ms)
               ?: channel->stream && channel->status == NO_STATUS;
}

/* NULL data unless all of it has come. */
static Bytes first_message(const GrpcChannel *channel) {
    Reader reader = {.rest = buffer_bytes(&channel->received)};

    reader_u8(&reader);

    Bytes message = reader_bytes(&reader, be32toh(htole32(reader_u32(&reader))));

    return reader.failed ? (Bytes){0} : message;
}

static bool has_received(const GrpcChannel *channel) {
    return first_message(channel).data || channel->status != NO_STATUS;
}

int grpc_receive(GrpcChannel *channel, const ProtobufCMessageDescriptor *type, void *message,
                 uint64_t timeout_ms, Arena *arena) {
    Buffer *received = &channel->received;
    int r = exchange_until(channel, has_received, timeout_ms);
    Bytes bytes = first_message(channel);

    if (r < 0)
        return r;
    if (!bytes.data && (channel->status != GRPC_OK || received->size > 0))
        return grpc_fail(channel, -EREMOTEIO, "%s ended with %s", basename(channel->method),
                         grpc_status_name(channel->status ?: NO_STATUS));
    if (!bytes.data)
        return 0;
    *(void **)message = received->data[0] ? NULL : message_unpack(type, bytes, arena);
    if (!*(void **)message)
        return hang_up(channel, -EBADMSG);

    size_t rest = received->size - PREFIX_SIZE - bytes.size;

    memmove(received->data, bytes.data + bytes.size, rest);
    buffer_truncate(received, rest);
    return 1;
}

int grpc_finish(GrpcChannel *channel, const ProtobufCMessageDescriptor *type, void *response,
                Arena *arena) {
    void *another;
    int r = grpc_receive(channel, type, response, channel->timeout_ms, arena);

    if (r <= 0)
        return r ?: hang_up(channel, -EBADMSG);
    r = grpc_receive(channel, type, &another, channel->timeout_ms, arena);
    return r > 0 ? hang_up(channel, -EBADMSG) : r;
}

int grpc_ask(GrpcChannel *channel, const char *method, const ProtobufCMessage *request) {
    int r = grpc_start(channel, method) ?: grpc_send(channel, request, true);

    return MIN(r, 0);
}

int grpc_call(GrpcChannel *channel, const char *method, const ProtobufCMessage *request,
              const ProtobufCMessageDescriptor *type, void *response, Arena *arena) {
    return grpc_ask(channel, method, request) ?: grpc_finish(channel, type, response, arena);
}
