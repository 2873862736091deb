#pragma once

/*
 * The workers' scratch folders, in one temporary folder that the process holds a lock on. What a
 * killed daemon left is therefore known by its free lock, and the next one sweeps it up. All of
 * these block, and are for any thread but the loop's.
 */

/* A new, empty folder, or NULL with errno set. */
char *scratch_add(void);
/* Also frees the path. */
void scratch_remove(void *path);
void scratch_remove_all(void *unused);
void scratch_sweep(void *unused);
