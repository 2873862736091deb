#include "client/cli/output.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

#include "client/cli/cli.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

static int write_into(const char *path, Bytes content) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);

    return fd < 0 ? -errno : write_all(fd, content);
}

/* Signals wait until the temporary file has been renamed or removed. */
static int replace(const char *path, Bytes content) {
    sigset_t all, previous;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    int r = write_file_atomically(path, content, 0666);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return r;
}

/* A rebuild mostly gives the same bytes, and replacing a file costs more than all else in a hit. */
static bool touch_if_same(const char *path, const struct stat *status, Bytes content) {
    _cleanup_(buffer_deinit) Buffer old = {0};

    return (size_t)status->st_size == content.size && status->st_nlink == 1 &&
           read_file(path, content.size, &old) == 0 && bytes_equal(buffer_bytes(&old), content) &&
           utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

/* The links in /proc/PID/fd stand for open files, and their text is no path to replace. */
static bool is_in_proc(const char *folder) {
    struct statfs system;

    return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

int output_write(const char *path, Bytes content) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    char target[PATH_MAX];
    struct stat status;

    /* Not realpath(): the last link may point to a file that is yet to be made. */
    for (int links = 0; links < MAXSYMLINKS; links++) {
        if (lstat(path, &status) < 0)
            return replace(path, content);
        if (S_ISREG(status.st_mode))
            return touch_if_same(path, &status, content) ? 0 : replace(path, content);

        const char *folder = path_parent(path, &arena);
        if (!S_ISLNK(status.st_mode) || is_in_proc(folder))
            return write_into(path, content);

        /* The kernel refuses to follow a stranger's link in a folder like /tmp, and so do we. */
        if (stat(path, &status) < 0 && errno != ENOENT)
            return -errno;
        ssize_t size = readlink(path, target, sizeof target);
        if (size < 0)
            return -errno;
        path = target[0] == '/' ? arena_copy(&arena, BYTES(target, (size_t)size))
                                : arena_printf(&arena, "%s/%.*s", folder, (int)size, target);
    }
    return -ELOOP;
}
