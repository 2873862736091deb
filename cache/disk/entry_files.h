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

typedef struct EntryFile {
    uint64_t size;
    uint64_t used; /* nanoseconds since 1970, and never 0 */
} EntryFile;

/* -ENOENT also for a file that is not ours. */
int entry_file_stat(const char *root, const Address *address, EntryFile *file);
/* Returns a descriptor, or fails as entry_file_stat() does. */
int entry_file_open(const char *root, const Address *address, EntryFile *file);
/* Fails as entry_file_stat() or entry_open() do. Sets the owner. */
int entry_file_read(const char *root, Address *address, EntryFile *file, Blob **value);
int entry_file_remove(const char *root, const Address *address);
void entry_file_set_used(const char *root, const Address *address, uint64_t used);

typedef struct EntryDraft {
    int fd; /* negative when there is nothing to clean up */
    char path[PATH_MAX];
} EntryDraft;

#define ENTRY_DRAFT_INIT {.fd = -1}

/* Makes the folders that are missing. */
int entry_draft_write(EntryDraft *draft, const char *root, const Address *address, Bytes bytes);
int entry_draft_publish(EntryDraft *draft, const char *root, const Address *address, uint64_t used);
void entry_draft_deinit(EntryDraft *draft);

/* Returns false to end the walk. */
typedef bool EntryVisitor(void *context, const Address *address);

/*
 * Visits entries by domain and then key, from the start or from behind `after`. Removes the drafts
 * of dead writers on its way. Returns whether it reached the end.
 */
bool entry_files_walk(const char *root, const Address *after, EntryVisitor *visit, void *context);
