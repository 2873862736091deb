#pragma once

/*
 * SOCKET.lock, in which the daemon that holds it says what it is, as one JSON object. From that a
 * client can tell without a round trip whether to replace it.
 */

#include "protocol/base/arena.h"

typedef struct LockHolder {
    uint64_t pid;
    const char *version;
    const char *worker; /* the program without which it cannot compile */
} LockHolder;

/* NULL without memory. */
const char *lock_file_path(const char *socket, Arena *arena);
int lock_file_write(int fd, const LockHolder *holder);
int lock_file_read(LockHolder *holder, const char *socket, Arena *arena);
