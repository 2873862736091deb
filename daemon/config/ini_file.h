#pragma once

/* An INI file as people type and save it: with any line ends, comments after values, and quotes. */

#include "protocol/base/arena.h"

/* Returns what is wrong, as the end of a sentence about the key, or NULL. */
typedef const char *IniHandler(void *context, const char *section, const char *key,
                               const char *value);

/*
 * Not for two threads at once. The section comes as by ini_canonical_name(). -EINVAL for what the
 * file says, and any other error for reading it. `problem` says which, and where.
 */
int ini_file_read(const char *path, IniHandler *handle, void *context, Buffer *problem);

/* "Disk-Size" and "disk size" are disk_size. */
const char *ini_canonical_name(const char *name, Arena *arena);
