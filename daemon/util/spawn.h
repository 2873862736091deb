#pragma once

/* Starts a worker: in a process group of its own, with a clean environment and no stray files. */

#include "protocol/base/arena.h"

typedef struct Spawn {
    const char *program, *argument;
    int socket;          /* becomes WORKER_SOCKET_FD; -1 for none */
    const char *scratch; /* its working and temporary folder, if given */
    bool for_driver;
    const char *visible_devices; /* for the driver; NULL: all */
} Spawn;

/* Returns the pid. `output` is set to a pipe that has its standard output and error. */
pid_t spawn_process(const Spawn *spawn, int *output);

/* Blocks. What one of our programs prints for --identify. -ENOEXEC if it fails. */
int program_identify(const char *program, Buffer *answer);

/* Where a program of ours is installed. Call it once before an upgrade can replace the
 * daemon. */
const char *path_of_program(const char *relative, Arena *arena);
