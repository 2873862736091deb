#pragma once

/* Finds a daemon that can be trusted with the user's code, or starts one. */

#include "protocol/base/arena.h"

/* How the problem begins when none is there, and none was to be started. */
#define NO_DAEMON_IS_RUNNING "no daemon is running"

typedef struct Endpoint {
    const char *socket; /* the chosen one, or the private daemon's */
    bool system_first, may_start;
    uint64_t timeout_usec; /* for a daemon that is silent, or does not come up */
} Endpoint;

/* NVVMD_TIMEOUT, or its default. */
uint64_t endpoint_timeout_usec(void);
int endpoint_init(Endpoint *endpoint, const char *socket, bool may_start, Arena *arena);
/* The user's own daemon, for what a shared one at `endpoint` cannot serve. */
int endpoint_init_fallback(Endpoint *fallback, const Endpoint *endpoint, Arena *arena);

/*
 * Returns a blocking socket, and its path. -EAGAIN: the daemon is there, but busy. -ENOENT: none is
 * there, and it is not for us to start one. Unless busy, `problem` says what went wrong.
 */
int endpoint_connect(const Endpoint *endpoint, const char **path, Buffer *problem);
