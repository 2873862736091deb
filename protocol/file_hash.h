#pragma once

/*
 * A tool counts by its content, and a toolkit has hundreds of megabytes. So a file is hashed once,
 * and its hash is remembered between processes for as long as its stamp stays the same.
 */

#include <sys/stat.h>

#include "protocol/base/clock.h"

typedef struct FileStamp {
    uint64_t device, inode, size, changed_nsec;
} FileStamp;

static inline FileStamp file_stamp_of(const struct stat *status) {
    return (FileStamp){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                       nsec_of(status->st_ctim)};
}

/* One stat(). All zero for a missing file. */
FileStamp file_stamp(const char *path);
bool file_stamp_equal(FileStamp a, FileStamp b);

/* The caller brings it, so that a client need not load the library that has SHA-256. */
typedef struct HashFunction {
    const char *name;
    size_t digits;
    /* Reads to the end, and writes lower-case hex digits and a NUL. */
    int (*compute)(int fd, char *hex);
} HashFunction;

/* XXH3-128, which is quick but does not withstand an adversary. */
#define XXH3_HEX_SIZE 33
extern const HashFunction hash_xxh3;

/*
 * Blocks. Remembers its work below `cache_folder`, if that is given and can be written. Any later
 * write changes the stamp that it returns. -EAGAIN for a file that keeps changing.
 */
int file_hash(const char *path, const HashFunction *function, const char *cache_folder, char *hex,
              FileStamp *stamp);
