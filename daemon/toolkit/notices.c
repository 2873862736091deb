#include "daemon/toolkit/notices.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/util/log.h"
#include "protocol/paths.h"

/* As many as the kernel follows. */
#define MOST_LINKS 40
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* A folder can only be replaced once it has been moved or emptied, so its entries need no watch. */
#define FOLDER_EVENTS (IN_MOVE_SELF | IN_DELETE_SELF)
/* Losing a name counts as a change of attributes. Writes to a mapping show only at its end. */
#define FILE_EVENTS (FOLDER_EVENTS | IN_ATTRIB | IN_MODIFY | IN_CLOSE_WRITE)

/* Those that only this kernel writes to. */
static const uint32_t local_file_systems[] = {
    EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
    ZFS_SUPER_MAGIC,       TMPFS_MAGIC,          RAMFS_MAGIC,       SQUASHFS_MAGIC,
    OVERLAYFS_SUPER_MAGIC, EROFS_SUPER_MAGIC_V1,
};

/* Open until the process ends, since a thread that is stuck may still use them. */
static int files = -1, mounts = -1;
static uint64_t epoch = 1;

static void open_sources(void) {
    mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    files = mounts < 0 ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static bool has_sources(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, open_sources);
    return files >= 0;
}

void notices_collect(void) {
    if (!has_sources())
        return;

    struct pollfd sources[] = {{files, POLLIN}, {mounts, POLLPRI}};
    char events[16 * KIB];

    if (poll(sources, ARRAY_SIZE(sources), 0) == 0)
        return;
    epoch++;
    (void)!read(files, events, sizeof events);
}

uint64_t notices_epoch(void) {
    return epoch;
}

/* Over a network this also asks the server, where stat() might be answered from a cache. */
static bool is_local(const char *path) {
    struct statfs system;

    if (statfs(path, &system) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(local_file_systems); i++)
        if ((uint32_t)system.f_type == local_file_systems[i])
            return true;
    return false;
}

static bool watch_path(const char *path, int *links_left, Arena *arena);

static bool watch_target(const char *link, int *links_left, Arena *arena) {
    char target[PATH_MAX];
    ssize_t size = readlink(link, target, sizeof target);

    if (size <= 0 || --*links_left < 0)
        return false;

    const char *folder = target[0] == '/' ? "" : path_parent(link, arena);
    return watch_path(arena_printf(arena, "%s/%.*s", folder, (int)size, target), links_left, arena);
}

/* Each is watched before it is looked at, so that nothing can slip between the two. */
static bool watch_one(const char *path, int *links_left, Arena *arena) {
    struct stat status;

    if (inotify_add_watch(files, path, FOLDER_EVENTS | IN_ONLYDIR | IN_DONT_FOLLOW) >= 0)
        return is_local(path);
    if (errno != ENOTDIR || inotify_add_watch(files, path, FILE_EVENTS | IN_DONT_FOLLOW) < 0 ||
        lstat(path, &status) < 0)
        return false;
    return S_ISLNK(status.st_mode) ? watch_target(path, links_left, arena) : is_local(path);
}

static bool watch_path(const char *path, int *links_left, Arena *arena) {
    bool is_watched = is_local("/");

    for (const char *end = path; *end;) {
        end += strspn(end, "/");
        end = strchrnul(end, '/');
        is_watched &=
            watch_one(arena_copy(arena, BYTES(path, (size_t)(end - path))), links_left, arena);
    }
    return is_watched;
}

bool notices_watch(const char *path) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    return has_sources() && path[0] == '/' && watch_path(path, &(int){MOST_LINKS}, &arena);
}
