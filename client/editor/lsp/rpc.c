#include "client/editor/lsp/rpc.h"

#include <stdio.h>
#include <strings.h>

#include "protocol/base/io.h"

#define LENGTH_FIELD "Content-Length:"
#define END_OF_HEADER "\r\n\r\n"
#define LARGEST_HEADER (8 * KIB)
#define LARGEST_MESSAGE_MIB 128
#define CHUNK (64 * KIB)

bool rpc_read(RpcInput *input) {
    Buffer *bytes = &input->bytes;

    if (input->used > 0)
        memmove(bytes->data, bytes->data + input->used, bytes->size - input->used);

    size_t kept = bytes->size - TAKE(input->used, 0);
    buffer_truncate(bytes, kept);
    uint8_t *room = buffer_extend(bytes, CHUNK);
    if (!room)
        die_of_memory();

    ssize_t size = read(STDIN_FILENO, room, CHUNK);
    buffer_truncate(bytes, kept + (size_t)MAX(size, 0));
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

/* Anywhere in it, so that the rest of a message with a wrong length does not hide the next. */
static bool read_length(Bytes header, size_t *length) {
    size_t size = strlen(LENGTH_FIELD);

    for (size_t at = 0; at + size < header.size; at++) {
        const char *field = (const char *)header.data + at;
        char *end;

        if (strncasecmp(field, LENGTH_FIELD, size) != 0)
            continue;
        *length = strtoull(field + size, &end, 10);
        return end > field + size && *end == '\r' && *length <= UINT32_MAX;
    }
    return false;
}

static void skip_refused_body(RpcInput *input) {
    size_t skipped = MIN(input->to_skip, input->bytes.size - input->used);

    input->used += skipped;
    input->to_skip -= skipped;
}

/* 1 with a body, 0 if more input is needed, or negative after refusing a message. */
static int cut_body(RpcInput *input, Bytes *body) {
    skip_refused_body(input);

    Bytes rest = BYTES(buffer_string(&input->bytes) + input->used, input->bytes.size - input->used);
    const uint8_t *end = memmem(rest.data, rest.size, END_OF_HEADER, strlen(END_OF_HEADER));
    size_t header_size = end ? (size_t)(end - rest.data) + strlen(END_OF_HEADER) : 0, length;

    if (!end) {
        input->used += rest.size - MIN(rest.size, LARGEST_HEADER);
        return 0;
    }
    if (!read_length(BYTES(rest.data, header_size), &length)) {
        rpc_refuse(NULL, RPC_PARSE_ERROR, "a header has no valid Content-Length");
    } else if (length > LARGEST_MESSAGE_MIB * MIB) {
        rpc_refuse(NULL, RPC_PARSE_ERROR, "a message is limited to %d MiB", LARGEST_MESSAGE_MIB);
        input->to_skip = length;
    } else if (rest.size - header_size < length) {
        return 0;
    } else {
        *body = BYTES(rest.data + header_size, length);
        input->used += header_size + length;
        return 1;
    }
    input->used += header_size;
    return -EBADMSG;
}

cJSON *rpc_next(RpcInput *input) {
    Bytes body = {0};

    for (int r; (r = cut_body(input, &body)) != 0;) {
        cJSON *message = r > 0 ? json_parse_object(body) : NULL;

        if (message)
            return message;
        if (r > 0)
            rpc_refuse(NULL, RPC_PARSE_ERROR, "a message is not a JSON object, or has a NUL");
    }
    return NULL;
}

/* If the editor has gone, the end of the input will tell. */
static void send_message(cJSON *message) {
    _cleanup_(buffer_deinit) Buffer body = {0}, whole = {0};

    cJSON_AddStringToObject(message, "jsonrpc", "2.0");
    if (json_print(message, &body) < 0)
        die_of_memory();
    cJSON_Delete(message);
    buffer_printf(&whole, LENGTH_FIELD " %zu" END_OF_HEADER, body.size);
    buffer_add(&whole, buffer_bytes(&body));
    write_all(STDOUT_FILENO, buffer_bytes(&whole));
}

static void send_answer(const cJSON *id, const char *key, cJSON *value) {
    cJSON *message = cJSON_CreateObject();

    cJSON_AddItemToObject(message, "id", id ? cJSON_Duplicate(id, true) : cJSON_CreateNull());
    cJSON_AddItemToObject(message, key, value ?: cJSON_CreateNull());
    send_message(message);
}

void rpc_respond(const cJSON *id, cJSON *result) {
    send_answer(id, "result", result);
}

void rpc_refuse(const cJSON *id, RpcError code, const char *format, ...) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    cJSON *error = cJSON_CreateObject();
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    cJSON_AddNumberToObject(error, "code", code);
    json_set(error, "message", buffer_string(&text));
    send_answer(id, "error", error);
}

void rpc_call(const char *id, const char *method, cJSON *params) {
    cJSON *message = cJSON_CreateObject();

    if (id)
        cJSON_AddStringToObject(message, "id", id);
    cJSON_AddStringToObject(message, "method", method);
    if (params)
        cJSON_AddItemToObject(message, "params", params);
    send_message(message);
}

void rpc_show(MessageType type, const char *message) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    cJSON *params = cJSON_CreateObject();

    buffer_printf(&text, "nvvmc: %s", message);
    cJSON_AddNumberToObject(params, "type", type);
    json_set(params, "message", buffer_string(&text));
    rpc_call(NULL, "window/showMessage", params);
}

void json_set(cJSON *object, const char *key, const char *text) {
    if (!json_add_text(object, key, bytes_of_string(text)))
        die_of_memory();
}

const cJSON *json_at(const cJSON *object, const char *path) {
    char keys[128], *rest = keys;

    (void)snprintf(keys, sizeof keys, "%s", path);
    for (const char *key; (key = strsep(&rest, "."));)
        object = cJSON_IsObject(object) ? json_member(object, key) : NULL;
    return object;
}
