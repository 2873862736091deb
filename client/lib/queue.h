#pragma once

/*
 * A queue is one connection and the calls that travel over it. A call moves along
 *
 *   waiting -> sending -> sent -> done
 *
 * and goes back to `waiting` when the daemon is busy, leaves, or wants the toolkit put another
 * way. Blocking calls borrow a queue from their client, so there is one mechanism for both.
 */

#include "client/lib/endpoint.h"
#include "client/lib/liveness.h"
#include "client/lib/poller.h"
#include "client/lib/reply.h"
#include "client/lib/toolkit_selector.h"
#include "protocol/base/list.h"

/* The part of a client that never changes, which its queues read without a lock. */
typedef struct Settings {
    Endpoint endpoint;
    Endpoint fallback; /* no socket: the program chose its daemon, and gets no other */
    LocalToolkit toolkit;
} Settings;

struct NvvmcQueue {
    const Settings *settings;
    List in_process, in_pool; /* client.c's */

    Connection connection;
    Poller poller;
    Liveness liveness;
    bool on_fallback;
    ToolkitSelector local_selector; /* what this connection has taught */

    List waiting, sent, done;
    struct Call *sending;
    uint32_t last_id;
    uint64_t resume_at; /* nothing is sent before this time; 0: no pause */
    unsigned losses;    /* of the connection, since the last answer */
    bool turned_away;   /* the daemon has too many of this user's connections */
    bool forked;        /* its descriptors were the parent's, and are closed */
};

int queue_init(NvvmcQueue *queue, const Settings *settings, atomic_bool *daemon_is_suspect);
void queue_deinit(NvvmcQueue *queue);
/* Safe in a fork handler. */
void queue_disown(NvvmcQueue *queue);

bool queue_is_idle(const NvvmcQueue *queue);

/* These only add the call. A command's frame is borrowed. */
int queue_add_compile(NvvmcQueue *queue, const NvvmcRequest *request, void *context);
int queue_add_command(NvvmcQueue *queue, const Frame *command);
/* As nvvmc_queue_next() without a timeout, but returns NULL whenever the queue is turned away. */
NvvmcReply *queue_wait(NvvmcQueue *queue);
