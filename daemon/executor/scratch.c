#include "daemon/executor/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>

#include "daemon/util/log.h"
#include "daemon/util/offload.h"
#include "protocol/base/io.h"

#define UNIQUE "XXXXXX"
/* A younger folder may be one whose daemon is about to lock it. */
#define ABANDONED_AFTER_SEC 10

static int lock_folder(const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

static void remove_if_abandoned(const char *path) {
    struct stat status;

    if (lstat(path, &status) < 0 || status.st_uid != geteuid() ||
        time(NULL) - status.st_ctime < ABANDONED_AFTER_SEC)
        return;

    _cleanup_close_ int lock = lock_folder(path);
    if (lock >= 0)
        remove_tree(path);
}

static void sweep(void *pattern) {
    glob_t found;

    if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        remove_if_abandoned(found.gl_pathv[i]);
    globfree(&found);
}

static char *make_unique_folder(const char *parent, const char *prefix) {
    _cleanup_free_ char *path = NULL;

    if (asprintf(&path, "%s/%s" UNIQUE, parent, prefix) < 0)
        out_of_memory();
    return mkdtemp(path) ? TAKE_PTR(path) : NULL;
}

static int scratch_init(Scratch *scratch, uv_loop_t *loop) {
    const char *chosen = getenv("TMPDIR");

    scratch->path =
        chosen && chosen[0] == '/' ? make_unique_folder(chosen, "nvvmd-scratch-") : NULL;
    scratch->path = scratch->path ?: make_unique_folder("/tmp", "nvvmd-scratch-");
    if (!scratch->path)
        return -errno;
    scratch->lock = lock_folder(scratch->path);

    char *pattern = must(strdup(scratch->path));
    memset(pattern + strlen(pattern) - strlen(UNIQUE), '?', strlen(UNIQUE));
    offload(loop, sweep, free, pattern);
    return 0;
}

void scratch_deinit(Scratch *scratch) {
    if (!scratch->path)
        return;
    remove_tree(scratch->path);
    closep(&scratch->lock);
    free(TAKE_PTR(scratch->path));
}

char *scratch_add(Scratch *scratch, uv_loop_t *loop) {
    /* A daemon outlives the build that started it, and that build's TMPDIR may not. */
    if (scratch->path && access(scratch->path, F_OK) < 0)
        scratch_deinit(scratch);
    if (!scratch->path && scratch_init(scratch, loop) < 0)
        return NULL;
    return make_unique_folder(scratch->path, "");
}

static void remove_folder(void *path) {
    remove_tree(path);
}

void scratch_remove(char *path, uv_loop_t *loop) {
    if (path)
        offload(loop, remove_folder, free, path);
}
