#include "daemon/executor/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>

#include "cache/thread.h"
#include "daemon/util/log.h"
#include "protocol/base/io.h"

#define PREFIX "nvvmd-scratch-"
/* A younger folder may be one whose daemon is about to lock it. */
#define ABANDONED_AFTER_SEC 10

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char *root;
static int root_lock = -1;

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

static const char *chosen_parent(void) {
    const char *chosen = getenv("TMPDIR");

    return chosen && chosen[0] == '/' ? chosen : P_tmpdir;
}

void scratch_sweep(void *unused) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    glob_t found;

    (void)unused;
    if (glob(arena_printf(&arena, "%s/" PREFIX "??????", chosen_parent()), GLOB_NOSORT, NULL,
             &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        remove_if_abandoned(found.gl_pathv[i]);
    globfree(&found);
}

static char *make_unique_folder(const char *parent, const char *prefix) {
    _cleanup_free_ char *path = NULL;

    if (asprintf(&path, "%s/%sXXXXXX", parent, prefix) < 0)
        out_of_memory();
    return mkdtemp(path) ? TAKE_PTR(path) : NULL;
}

static void remove_root(void) {
    if (root)
        remove_tree(root);
    free(TAKE_PTR(root));
    closep(&(int){TAKE_FD(root_lock)});
}

char *scratch_add(void) {
    LOCK(&mutex);

    /* A daemon outlives the job that started it, and that job's TMPDIR may not. */
    if (!root || access(root, F_OK) < 0) {
        remove_root();
        root = make_unique_folder(chosen_parent(), PREFIX) ?: make_unique_folder(P_tmpdir, PREFIX);
        if (!root)
            return NULL;
        root_lock = lock_folder(root);
    }
    return make_unique_folder(root, "");
}

void scratch_remove(void *path) {
    LOCK(&mutex);
    remove_tree(path);
    free(path);
}

void scratch_remove_all(void *unused) {
    (void)unused;
    LOCK(&mutex);
    remove_root();
}
