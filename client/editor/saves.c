#include "client/editor/saves.h"

#include <limits.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "protocol/paths.h"

/* Not IN_MODIFY, which comes while a file is half written. IN_ATTRIB is how `touch` shows. */
#define EVENTS (IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR)
#define FOLDER_RETRY_MS 200

int saves_init(Saves *saves) {
    *saves = (Saves){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    return saves->fd < 0 ? -errno : 0;
}

void saves_deinit(Saves *saves) {
    closep(&saves->fd);
}

static int add_watched(Saves *saves, const char *folder, const char *name, unsigned kind,
                       Arena *arena) {
    array_foreach (known, &saves->watched)
        if (streq(known->name ?: "", name ?: "") && streq(known->folder, folder)) {
            known->kind |= kind;
            return 0;
        }

    int descriptor = inotify_add_watch(saves->fd, folder, EVENTS);
    if (descriptor < 0 && errno != ENOENT)
        return -errno;
    *array_push(arena, &saves->watched) = (Watched){
        arena_strdup(arena, folder), name ? arena_strdup(arena, name) : NULL, kind, descriptor};
    return 0;
}

static int add_file(Saves *saves, const char *path, unsigned kind, Arena *arena) {
    _cleanup_(arena_deinit) Arena scratch = {.exhausted = arena->exhausted};

    return add_watched(saves, path_parent(path, &scratch), basename(path), kind, arena);
}

int saves_add(Saves *saves, const char *path, unsigned kind, Arena *arena) {
    char real[PATH_MAX];
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return add_watched(saves, path, NULL, kind, arena);

    /* Through a symbolic link, either end may be what changes. */
    int r = add_file(saves, path, kind, arena);
    return r == 0 && realpath(path, real) ? add_file(saves, real, kind, arena) : r;
}

/* Taking every file would let a front end's own by-products start it again, without end. */
static bool is_source_file(const char *name) {
    static const char *const extensions[] = {
        ".c",   ".cc",  ".cpp", ".cxx", ".cu", ".cuh", ".h",   ".hh",  ".hpp",  ".hxx", ".inc",
        ".inl", ".hip", ".cl",  ".rs",  ".py", ".jl",  ".zig", ".f90", ".mlir", NULL,
    };
    const char *extension = strrchr(name, '.');

    return name[0] != '.' && extension && name_index(extensions, extension) >= 0;
}

/* A new plain file is reported again once it is written. A new link is complete at once. */
static bool is_unfinished(const Watched *watched, const struct inotify_event *event) {
    _cleanup_(buffer_deinit) Buffer path = {0};
    struct stat status;

    if (!(event->mask & IN_CREATE))
        return false;
    buffer_printf(&path, "%s/%s", watched->folder, event->name);
    return lstat(buffer_string(&path), &status) < 0 ||
           (S_ISREG(status.st_mode) && status.st_nlink == 1);
}

static unsigned handle_event(Saves *saves, const struct inotify_event *event) {
    unsigned saved = 0;

    if (event->mask & IN_Q_OVERFLOW)
        return UINT_MAX;
    if (event->mask & IN_MOVE_SELF)
        inotify_rm_watch(saves->fd, event->wd);

    array_foreach (watched, &saves->watched) {
        if (watched->descriptor != event->wd)
            continue;
        if (event->mask & IN_IGNORED)
            watched->descriptor = -1;
        else if (event->len > 0 &&
                 (watched->name ? streq(watched->name, event->name)
                                : is_source_file(event->name)) &&
                 !is_unfinished(watched, event))
            saved |= watched->kind;
    }
    return saved;
}

unsigned saves_collect(Saves *saves) {
    alignas(struct inotify_event) char events[16 * KIB];
    unsigned saved = 0;

    for (ssize_t size; (size = read(saves->fd, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;

            saved |= handle_event(saves, event);
            at += sizeof *event + event->len;
        }

    /* A folder that is back may already hold the file. */
    array_foreach (watched, &saves->watched)
        if (watched->descriptor < 0) {
            watched->descriptor = inotify_add_watch(saves->fd, watched->folder, EVENTS);
            saved |= watched->descriptor >= 0 ? watched->kind : 0;
        }
    return saved;
}

int saves_timeout(const Saves *saves) {
    array_foreach (watched, &saves->watched)
        if (watched->descriptor < 0)
            return FOLDER_RETRY_MS;
    return -1;
}
