#pragma once

/*
 * The listening socket: systemd's, or one of our own. For our own, a lock beside it makes us its
 * only daemon, which is what makes it safe to remove a socket that a killed daemon left.
 */

#include <uv.h>

#include "daemon/config/config.h"

typedef struct Listener Listener;
typedef void ListenerCallback(Listener *listener, int fd);

struct Listener {
    const char *path; /* NULL under socket activation */
    int fd, lock;
    uv_poll_t poll;
    ListenerCallback *on_client;
};

/* Clients can connect from here on, and wait for listener_resume(). */
int listener_open(Listener *listener, uv_loop_t *loop, const Config *config,
                  ListenerCallback *on_client, Buffer *problem);
/* Accepts clients, until descriptors run out. */
void listener_resume(Listener *listener);
/* Frees the path for the next daemon at once. */
void listener_close(Listener *listener);
