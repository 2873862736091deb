#pragma once

/*
 * The workers' scratch folders, in one temporary folder that the daemon holds a lock on. What a
 * killed daemon left is therefore known by its free lock, and the next one sweeps it up.
 */

#include <uv.h>

#include "protocol/base/arena.h"

/* Zero has no folder yet. */
typedef struct Scratch {
    char *path;
    int lock;
} Scratch;

void scratch_deinit(Scratch *scratch);

/* A new, empty folder, or NULL with errno set. */
char *scratch_add(Scratch *scratch, uv_loop_t *loop);
/* Removes the folder in the background, and frees its path. Takes NULL. */
void scratch_remove(char *path, uv_loop_t *loop);
