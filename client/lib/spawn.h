#pragma once

/*
 * Runs a program, found by PATH, that is no child of this process and has nothing of it: no
 * descriptor but `input` and `output`, no terminal, signal settings, working directory or limits.
 * The caller sees no SIGCHLD, zombie or fork handler, and its memory is not copied.
 */
int spawn_detached(const char *const *argv, const char *const *environment, int input, int output);
