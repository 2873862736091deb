#pragma once

/*
 * One descriptor that is readable whenever a queue has something to do: an epoll instance over its
 * socket, which comes and goes, and a timer. It is opened only for those who ask.
 */

#include "protocol/base/base.h"

#define NEVER UINT64_MAX

typedef struct Poller {
    int fd, timer;
    int socket; /* the one in the instance, or -1 */
    uint32_t events;
    uint64_t due;
} Poller;

#define POLLER_CLOSED ((Poller){.fd = -1, .timer = -1, .socket = -1, .due = NEVER})

int poller_open(Poller *poller);
/* Safe in a fork handler. */
void poller_close(Poller *poller);
/* Call it with -1 before the socket closes. `due` is a time as of now_usec(), or NEVER. */
void poller_watch(Poller *poller, int socket, uint32_t events, uint64_t due);
