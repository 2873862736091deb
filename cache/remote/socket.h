#pragma once

/* Sockets for threads that block, but never past a deadline. Only a name's look-up ignores it. */

#include "protocol/base/base.h"

typedef struct Deadline {
    uint64_t usec;
    int cancel_fd; /* once this is readable, waits end with -ECANCELED; negative for none */
} Deadline;

static inline Deadline deadline_in(uint64_t ms, int cancel_fd) {
    return (Deadline){now_usec() + ms * 1000, cancel_fd};
}

/* These return a descriptor that does not block, and that no worker inherits. */
int socket_connect_unix(const char *path, Deadline deadline);
int socket_connect_tcp(const char *host, const char *port, Deadline deadline);

/* For poll()'s events. */
int socket_wait(int fd, short events, Deadline deadline);
