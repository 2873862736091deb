#include "protocol/paths.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sys/socket.h>

#include "protocol/job.h"

/* The drop-ins lie deepest: PREFIX/lib/TRIPLET/nvvmd/FILE. */
#define DEEPEST_IN_PREFIX 4

static const char *setting(const char *name) {
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* The XDG specification has a relative path ignored. */
static const char *xdg_folder(const char *name) {
    const char *value = setting(name);

    return value && value[0] == '/' ? value : NULL;
}

const char *path_of_default_socket(Arena *arena) {
    const char *runtime = xdg_folder("XDG_RUNTIME_DIR");

    /* After su, the variable may still name the other user's folder. */
    if (runtime && access(runtime, W_OK) == 0)
        return arena_printf(arena, "%s/nvvmd/socket", runtime);
    return arena_printf(arena, "/tmp/nvvmd-%u/socket", geteuid());
}

const char *path_of_private_socket(Arena *arena) {
    const char *chosen = setting("NVVMD_SOCKET");

    return chosen ? path_make_absolute(chosen, arena) : path_of_default_socket(arena);
}

static const char *path_in_xdg(const char *variable, const char *in_home, const char *name,
                               Arena *arena) {
    const char *folder = xdg_folder(variable), *home = setting("HOME");

    if (folder)
        return arena_printf(arena, "%s/%s", folder, name);
    return home ? arena_printf(arena, "%s/%s/%s", home, in_home, name) : NULL;
}

const char *path_of_cache(Arena *arena) {
    const char *chosen = setting("NVVMD_CACHE_DIR");

    return chosen ? path_make_absolute(chosen, arena)
                  : path_in_xdg("XDG_CACHE_HOME", ".cache", "nvvmd", arena);
}

const char *path_of_private_config(Arena *arena) {
    return path_in_xdg("XDG_CONFIG_HOME", ".config", "nvvmd/nvvmd.conf", arena);
}

static const char *path_of_this_code(char path[PATH_MAX]) {
    static const char anchor;
    struct link_map *object = NULL;
    Dl_info info;

    dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP);
    return realpath(object && object->l_name[0] ? object->l_name : "/proc/self/exe", path);
}

const char *path_in_prefix(const char *relative, Arena *arena) {
    char self[PATH_MAX];

    if (!path_of_this_code(self))
        return NULL;

    /* The prefix is the nearest folder above that has the worker. */
    const char *nearest = path_parent(path_parent(self, arena), arena), *prefix = nearest;
    for (int depth = 2; prefix && depth <= DEEPEST_IN_PREFIX; depth++) {
        const char *worker = arena_printf(arena, "%s/" WORKER_PROGRAM, prefix);

        if (worker && access(worker, F_OK) == 0)
            return arena_printf(arena, "%s/%s", prefix, relative);
        prefix = path_parent(prefix, arena);
    }
    return nearest ? arena_printf(arena, "%s/%s", nearest, relative) : NULL;
}

const char *path_make_absolute(const char *path, Arena *arena) {
    char folder[PATH_MAX];

    if (path[0] == '/')
        return arena_strdup(arena, path);
    return getcwd(folder, sizeof folder) ? arena_printf(arena, "%s/%s", folder, path) : NULL;
}

const char *path_before(const char *path, const char *marker, Arena *arena) {
    const char *end = path ? strstr(path, marker) : NULL;

    return end ? arena_copy(arena, BYTES(path, (size_t)(end - path))) : NULL;
}

const char *path_parent(const char *path, Arena *arena) {
    if (!path)
        return NULL;

    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, BYTES(path, MAX((size_t)(slash - path), 1))) : ".";
}

char *find_on_path(const char *name, bool (*accept)(const char *), char found[PATH_MAX]) {
    return find_in_folders(getenv("PATH"), name, accept, found);
}

char *find_in_folders(const char *folders, const char *name, bool (*accept)(const char *),
                      char found[PATH_MAX]) {
    for (const char *folder = folders, *end; folder; folder = *end ? end + 1 : NULL) {
        end = strchrnul(folder, ':');
        if ((size_t)(end - folder) + strlen(name) + sizeof "./" > PATH_MAX)
            continue;

        char *tail = end == folder ? stpcpy(found, ".") : mempcpy(found, folder, end - folder);
        stpcpy(stpcpy(tail, "/"), name);
        if (access(found, X_OK) == 0 && (!accept || accept(found)))
            return found;
    }
    return NULL;
}

int socket_address(struct sockaddr_un *address, const char *path) {
    if (strlen(path) >= sizeof address->sun_path)
        return -ENAMETOOLONG;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    stpcpy(address->sun_path, path);
    return 0;
}
