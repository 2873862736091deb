#pragma once

/* Finds a daemon that can be trusted with the user's code, or starts one. */

#include "protocol/base/arena.h"

typedef struct Endpoint {
    const char *socket; /* the chosen one, or the private daemon's */
    bool system_first, may_start;
} Endpoint;

int endpoint_init(Endpoint *endpoint, const char *socket, bool may_start, Arena *arena);

/*
 * Returns a blocking socket, and its path. -EAGAIN: the daemon is there, but busy. -ENOENT: none is
 * there, and it is not for us to start one. Unless busy, `problem` says what went wrong.
 */
int endpoint_connect(const Endpoint *endpoint, const char **path, Buffer *problem);
