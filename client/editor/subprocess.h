#pragma once

/*
 * Work that a newer edit can make pointless: a shell command, or a function of ours in a fork. It
 * has a process group of its own, so that all of it can be ended. What it prints is kept, so that
 * an abandoned run prints nothing.
 */

#include "protocol/base/bytes.h"

typedef struct Subprocess {
    pid_t pid; /* 0 unless it runs */
    int output;
    size_t output_limit;
} Subprocess;

/* A descriptor for SIGCHLD and the signals that ask to end. Open it before any thread starts. */
int open_signals(void);
/* Empties it. True if one of them asks to end. */
bool take_signals(int fd);

int subprocess_start(Subprocess *subprocess, const char *command);
/* Only its standard output is kept. It gets SIGTERM when this process dies. */
int subprocess_fork(Subprocess *subprocess, void (*function)(void *), void *argument);
/* False while it runs. Then `status` is as of waitpid(), and what it printed is added to `log`. */
bool subprocess_reap(Subprocess *subprocess, int *status, Buffer *log);
void subprocess_abandon(Subprocess *subprocess);
