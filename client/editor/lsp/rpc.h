#pragma once

/*
 * JSON-RPC on standard input and output:
 *
 *   message := (NAME ": " VALUE CRLF)* CRLF json       with a Content-Length among the names
 *
 * Functions that send take the JSON that they are given, which may be NULL.
 */

#include "client/cli/cli.h"

typedef enum RpcError {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_NOT_INITIALIZED = -32002,
    RPC_CANCELLED = -32800,
    RPC_CONTENT_MODIFIED = -32801,
    RPC_FAILED = -32803,
} RpcError;

typedef enum MessageType { MESSAGE_ERROR = 1, MESSAGE_INFO = 3 } MessageType;

typedef struct RpcInput {
    Buffer bytes;
    size_t used;
    size_t to_skip; /* of a message that was too large */
} RpcInput;

/* Reads once. False at the end of the input. */
bool rpc_read(RpcInput *input);
/* The next whole message, for the caller to delete, or NULL. It answers malformed ones itself. */
cJSON *rpc_next(RpcInput *input);

void rpc_respond(const cJSON *id, cJSON *result);
_printf_(3, 4) void rpc_refuse(const cJSON *id, RpcError code, const char *format, ...);
/* Without an id, it is a notification. */
void rpc_call(const char *id, const char *method, cJSON *params);
/* Has the editor show it to the user. */
void rpc_show(MessageType type, const char *message);

/* Adds text that may not be UTF-8. */
void json_set(cJSON *object, const char *key, const char *text);
/* The member at the end of a path such as "textDocument.uri", or NULL. */
const cJSON *json_at(const cJSON *object, const char *path);
