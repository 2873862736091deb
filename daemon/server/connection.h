#pragma once

/*
 * A client's connection, and the calls on it. A PendingCall is a request whose answer comes later:
 * it keeps its connection's memory alive, counts against the user's quota, and holds up a drain.
 */

#include "daemon/engine/user.h"
#include "daemon/server/identity.h"
#include "daemon/server/server.h"

struct Connection {
    List link;
    size_t references;
    Channel channel;
    Server *server;
    User *user;
    Identity identity;
    Charge slot;
    Charge arriving; /* for the frame that is being read */
    List calls;
    uint64_t noticed_read; /* after which of the channel's reads notices were last collected */
};

typedef struct PendingCall {
    List link;
    Connection *connection;
    uint32_t id;
    Charge job, input;
    bool is_late; /* it came during the drain, which does not wait for it */
    /* Answers with that status and ends the call. NULL for work that always runs to its end. */
    void (*cancel)(struct PendingCall *call, Status status, const char *message);
} PendingCall;

/* Takes the descriptor. */
void connection_open(Server *server, int fd);
/* Cancels its calls. */
void connection_close(Connection *connection);
/* Closes it if it has stalled in the middle of a frame. */
void connection_watch(Connection *connection);
/* Decides anew who the peer is, under a new configuration. */
void connection_reconfigure(Connection *connection);

/* Answers with nothing but a status and a message. */
_printf_(4, 5) void connection_refuse(Connection *connection, uint32_t id, Status status,
                                      const char *format, ...);
/* Answers with "status": "ok" and the rest of `json`, which it takes and may be NULL. */
void connection_answer(Connection *connection, uint32_t id, cJSON *json, BytesList blobs);
/* False, after answering "busy", if the user has too much unread to be sent this much more. */
bool connection_has_room(Connection *connection, uint32_t id, size_t size);

/* Takes over the charge for the request's bytes. False, after answering, if it is refused. */
bool call_begin(PendingCall *call, Connection *connection, uint32_t id);
/* After the answer. */
void call_end(PendingCall *call);

CommandHandler call_cancel;
