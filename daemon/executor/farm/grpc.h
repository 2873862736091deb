#pragma once

/*
 * A gRPC client for one thread: one connection, made when it is first needed, and one call at a
 * time. Functions block, and fail with
 *
 *   -EREMOTEIO  the server ended the call with a status other than OK, which is in `status`
 *   -ETIMEDOUT, -ECANCELED, or any other errno: the connection has been closed
 */

#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>

#include "cache/remote/socket.h"
#include "cache/remote/tls.h"
#include "daemon/config/config.h"

#define GRPC_PROBLEM_SIZE 160

enum { GRPC_OK = 0, GRPC_PERMISSION_DENIED = 7, GRPC_UNAUTHENTICATED = 16 };

/* Any thread may use it. */
typedef struct GrpcServer {
    Arena arena;
    const char *authority, *host, *port, *token_file;
    SSL_CTX *tls; /* or NULL */
} GrpcServer;

int grpc_server_init(GrpcServer *server, const FarmConfig *config, Buffer *problem);
void grpc_server_deinit(GrpcServer *server);

typedef struct GrpcChannel {
    const GrpcServer *server;
    uint64_t timeout_ms; /* for each message to be sent or received */
    int cancel_fd;

    nghttp2_session *session; /* NULL while there is no connection */
    int fd;
    SSL *tls;
    Bytes output; /* of the session, and not yet taken by the socket */

    /* The call. */
    const char *method;
    int32_t stream; /* 0 once it has ended */
    Buffer sending, received;
    size_t sent;
    bool has_sent_all;
    int status;
    char
        problem[GRPC_PROBLEM_SIZE]; /* why the last function failed; never the server's own words */
} GrpcChannel;

void grpc_channel_close(GrpcChannel *channel);

/* `method` is "/package.Service/Method". A call that has not ended is cancelled. */
int grpc_start(GrpcChannel *channel, const char *method);
/* Returns 1, or 0 if the server has ended the call and wants no more. */
int grpc_send(GrpcChannel *channel, const ProtobufCMessage *message, bool is_last);
/* Returns 1 and a message in the arena, or 0 if the call has ended well. */
int grpc_receive(GrpcChannel *channel, const ProtobufCMessageDescriptor *type, void *message,
                 uint64_t timeout_ms, Arena *arena);

/* Starts a call that sends one message. */
int grpc_ask(GrpcChannel *channel, const char *method, const ProtobufCMessage *request);
/* Receives the one message that a call gives, and its end. */
int grpc_finish(GrpcChannel *channel, const ProtobufCMessageDescriptor *type, void *response,
                Arena *arena);
/* Both. */
int grpc_call(GrpcChannel *channel, const char *method, const ProtobufCMessage *request,
              const ProtobufCMessageDescriptor *type, void *response, Arena *arena);

/* Sets the problem, and returns `error`. */
_printf_(3, 4) int grpc_fail(GrpcChannel *channel, int error, const char *format, ...);
const char *grpc_status_name(int status);

/* NULL if the bytes are no such message. */
void *message_unpack(const ProtobufCMessageDescriptor *type, Bytes bytes, Arena *arena);
Bytes message_pack(const ProtobufCMessage *message, Arena *arena);
