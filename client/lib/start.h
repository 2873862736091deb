#pragma once

#include "protocol/base/arena.h"

/* Returns a non-blocking socket. -ENOENT: nobody listens. -EAGAIN: its backlog is full. */
int socket_dial(const char *path);

/*
 * Sees to it that a private daemon listens at `path`, and dials it. -ENOENT if the socket's folder
 * is someone else's, whose daemon may come back. Unless -EAGAIN, `problem` says what went wrong.
 */
int daemon_start(const char *path, uint64_t timeout_usec, Buffer *problem);

/* The program that daemon_start() runs: the one beside this code, else a name for PATH. */
const char *daemon_program(Arena *arena);
