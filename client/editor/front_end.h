#pragma once

/*
 * The shell command that `watch` runs to make its inputs. It has a process group of its own, so
 * that all of it can be ended when a newer save makes it pointless. What it prints is kept, so that
 * an abandoned run prints nothing.
 */

#include "protocol/base/bytes.h"

typedef struct FrontEnd {
    pid_t pid; /* 0 unless it runs */
    int output;
} FrontEnd;

int front_end_start(FrontEnd *front_end, const char *command);
/* False while it runs. Then `status` is as of waitpid(), and what it printed is added to `log`. */
bool front_end_reap(FrontEnd *front_end, int *status, Buffer *log);
void front_end_abandon(FrontEnd *front_end);
