#pragma once

/*
 * The files of the disk tier, below a root folder:
 *
 *   DOMAIN/KE/KEY          an entry; KEY is in hex, and KE is its first two digits
 *   DOMAIN/KE/.new-XXXXXX  a draft, locked by its writer, and renamed once it is whole
 *
 * A file's modification time is its last use. Only regular files with such names, of this user or
 * root, are ever read or removed. Nothing is synced: a checksum catches what a power cut tears.
 */

#include <limits.h>

#include "cache/entry.h"

typedef struct ShelfFile {
    uint64_t size;
    uint64_t used; /* nanoseconds since 1970, and never 0 */
} ShelfFile;

/* -ENOENT also for a file that is not ours. */
int shelf_stat(const char *root, const Address *address, ShelfFile *file);
/* Returns a descriptor, or fails as shelf_stat() does. */
int shelf_open(const char *root, const Address *address, ShelfFile *file);
/* Fails as shelf_stat() or entry_open() do. Sets the owner. */
int shelf_read(const char *root, Address *address, ShelfFile *file, Blob **value);
int shelf_remove(const char *root, const Address *address);
void shelf_set_used(const char *root, const Address *address, uint64_t used);

typedef struct ShelfDraft {
    int fd; /* negative when there is nothing to clean up */
    char path[PATH_MAX];
} ShelfDraft;

#define SHELF_DRAFT_INIT {.fd = -1}

/* Makes the folders that are missing. */
int shelf_draft_write(ShelfDraft *draft, const char *root, const Address *address, Bytes bytes);
int shelf_draft_publish(ShelfDraft *draft, const char *root, const Address *address, uint64_t used);
void shelf_draft_deinit(ShelfDraft *draft);

/* Returns false to end the walk. */
typedef bool ShelfVisitor(void *context, const Address *address);

/*
 * Visits entries by domain and then key, from the start or from behind `after`. Removes the drafts
 * of dead writers on its way. Returns whether it reached the end.
 */
bool shelf_walk(const char *root, const Address *after, ShelfVisitor *visit, void *context);
