#pragma once

/*
 * The listening socket: systemd's, or one of our own. For our own, a lock beside it makes us its
 * only daemon, which is what makes it safe to remove a socket that a killed daemon left.
 */

#include <stdatomic.h>
#include <sys/stat.h>
#include <uv.h>

#include "daemon/config/config.h"

typedef struct Listener Listener;
typedef void ListenerCallback(Listener *listener, int fd);

struct Listener {
    const char *path; /* NULL under socket activation */
    int fd, lock;
    struct stat file; /* our socket, whatever its path leads to by now */
    uint64_t timeout_ms;
    atomic_bool is_checking, is_lost;
    uv_poll_t poll;
    ListenerCallback *on_client;
};

/* Under socket activation, tells the clients that wait why nobody will serve them. */
void listener_turn_away(const char *reason);

/* Clients can connect from here on, and wait for listener_resume(). */
int listener_open(Listener *listener, uv_loop_t *loop, const Config *config,
                  ListenerCallback *on_client, Buffer *problem);
/* Accepts clients, until descriptors run out. */
void listener_resume(Listener *listener);
/* Sets `is_lost`, some time later, if the socket has been removed or replaced. */
void listener_check(Listener *listener);
/* Frees the path for the next daemon, unless that has it already. */
void listener_close(Listener *listener);
