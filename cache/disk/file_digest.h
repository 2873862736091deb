#pragma once

/* Tools are identified by content, hashed once and remembered by inode, size and change time. */

#include "cache/key.h"
#include "protocol/toolkit.h"

typedef struct FileStamp {
    uint64_t device, inode, size, changed_nsec;
} FileStamp;

typedef struct FileDigest {
    FileStamp stamp;
    Digest digest;
    char content[TOOL_CONTENT_SIZE]; /* tool_content_id() */
} FileDigest;

/* One stat(). All zero for a missing file. */
FileStamp file_stamp(const char *path);
bool file_stamp_equal(FileStamp a, FileStamp b);

/*
 * Blocks. Remembers its work below `cache_folder`, if that is given and can be written. Any later
 * write changes the stamp that it returns. -EAGAIN for a file that keeps changing.
 */
int file_digest(FileDigest *digest, const char *path, const char *cache_folder);
