#pragma once

/*
 * An editor's unsaved buffers. While OVERLAY_VARIABLE names a folder, the tracer has a program find
 * and read what lies there in place of the file that it stands for. That file is known by its
 * folder's identity and its own name, so it need not exist, and any path to the folder will do.
 */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "protocol/base/base.h"

#define OVERLAY_VARIABLE "NVVMD_OVERLAY"

/* Where the stand-in for a path below `at` would be. It calls nothing that the tracer replaces. */
static inline bool overlay_path(const char *overlay, int at, const char *path,
                                char result[PATH_MAX]) {
    const char *name = basename(path);
    struct stat folder;

    return snprintf(result, PATH_MAX, "%.*s.", (int)(name - path), path) < PATH_MAX &&
           syscall(SYS_newfstatat, at, result, &folder, 0) == 0 &&
           snprintf(result, PATH_MAX, "%s/unsaved-%jx-%jx-%s", overlay, (uintmax_t)folder.st_dev,
                    (uintmax_t)folder.st_ino, name) < PATH_MAX;
}
