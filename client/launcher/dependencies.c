#include "client/launcher/dependencies.h"

#include <fcntl.h>

#include "client/launcher/tracer/event.h"
#include "protocol/paths.h"

/* From here on, looking up a remembered hash costs less than computing it. */
#define LARGE_FILE (512 * KIB)

static Arena *arena_of(const Dependencies *dependencies) {
    return &dependencies->session->arena;
}

static bool has_stamp(uint8_t kind) {
    return kind == DEPENDS_ON_FOLDER || kind == DEPENDS_ON_FILE;
}

const char *dependency_path(const Dependency *dependency, Arena *arena) {
    if (streq(dependency->folder, "."))
        return dependency->name;
    return arena_printf(arena, "%s/%s", streq(dependency->folder, "/") ? "" : dependency->folder,
                        dependency->name);
}

static void set_path(Dependency *dependency, const char *path, Arena *arena) {
    const char *slash = strrchr(path, '/');

    dependency->folder = slash ? arena_copy(arena, BYTES(path, (size_t)MAX(slash - path, 1))) : ".";
    dependency->name = !slash ? path : slash[1] ? slash + 1 : ".";
}

static Dependency *add(Dependencies *dependencies, Dependency dependency) {
    Dependency *added = array_push(arena_of(dependencies), &dependencies->list);

    *added = dependency;
    return added;
}

void dependencies_add_fact(Dependencies *dependencies, Fact fact, const char *name) {
    add(dependencies, (Dependency){fact, .folder = "", name});
}

Dependency *dependencies_add_file(Dependencies *dependencies, const char *path, FileStamp stamp) {
    Dependency *file = add(dependencies, (Dependency){DEPENDS_ON_FILE, .stamp = stamp});

    set_path(file, path, arena_of(dependencies));
    return file;
}

void dependencies_add_lookup(Dependencies *dependencies, const char *path, bool found) {
    set_path(add(dependencies, (Dependency){found ? DEPENDS_ON_PRESENT : DEPENDS_ON_ABSENT}), path,
             arena_of(dependencies));
}

void dependencies_add_all(Dependencies *dependencies, const Dependencies *more) {
    array_foreach (dependency, &more->list)
        if (dependency->kind != DEPENDS_ON_FOLDER)
            add(dependencies, *dependency);
    dependencies->uncheckable = dependencies->uncheckable ?: more->uncheckable;
}

static const char *message_style(const Session *session) {
    return session->terminal ? "terminal" : "plain";
}

void dependencies_add_message_style(Dependencies *dependencies) {
    dependencies_add_fact(dependencies, FACT_MESSAGES, message_style(dependencies->session));
}

/* NULL if it cannot be read. Sets the stamp that it has had all the while, or else zero. */
static const char *hash_file(const char *path, FileStamp *stamp, Arena *arena) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *hex = arena_alloc(arena, XXH3_HEX_SIZE);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if ((size_t)status.st_size >= LARGE_FILE)
        return file_hash(path, &hash_xxh3, path_of_cache(arena), hex, stamp) < 0 ? NULL : hex;

    *stamp = settled_stamp(&status);
    if (hash_xxh3.compute(fd, hex) < 0 || fstat(fd, &status) < 0)
        return NULL;
    if (!file_stamp_equal(*stamp, file_stamp_of(&status)))
        *stamp = (FileStamp){0};
    return hex;
}

static const char *type_at(int folder, const char *path) {
    struct stat status;

    if (folder == -1 || fstatat(folder, path, &status, 0) < 0)
        return "";
    return S_ISDIR(status.st_mode) ? "folder" : "file";
}

/* Sealing. */

static int compare(const void *left, const void *right) {
    const Dependency *a = left, *b = right;

    return strcmp(a->folder, b->folder)
               ?: a->kind - b->kind
               ?: strcmp(a->name, b->name)
               ?: strcmp(a->value ?: "", b->value ?: "")
               ?: memcmp(&a->stamp, &b->stamp, sizeof a->stamp);
}

static void sort_uniquely(Dependencies *dependencies) {
    Dependency *items = dependencies->list.items;
    size_t count = 0;

    if (items)
        qsort(items, dependencies->list.count, sizeof *items, compare);
    array_foreach (dependency, &dependencies->list)
        if (count == 0 || compare(&items[count - 1], dependency) != 0)
            items[count++] = *dependency;
    dependencies->list.count = count;
}

static void seal_file(Dependencies *dependencies, Dependency *file) {
    Arena *arena = arena_of(dependencies);
    const char *path = dependency_path(file, arena);
    FileStamp stamp = {0};

    file->value = hash_file(path, &stamp, arena) ?: "";
    if (!stamp.changed_nsec || !file_stamp_equal(stamp, file->stamp))
        dependencies->uncheckable = arena_printf(arena, "%s was changing, or is no file", path);
}

/* Most headers that are tried lie in folders that do not exist, and one look covers all those. */
static void seal_absent(Dependency *absent, Arena *arena) {
    while (!streq(absent->folder, ".") && !*type_at(AT_FDCWD, absent->folder))
        set_path(absent, absent->folder, arena);
    absent->value = "";
}

static void seal(Dependencies *dependencies, Dependency *dependency) {
    Arena *arena = arena_of(dependencies);

    if (dependency->kind == DEPENDS_ON_FILE)
        seal_file(dependencies, dependency);
    else if (dependency->kind == DEPENDS_ON_ABSENT)
        seal_absent(dependency, arena);
    else if (dependency->kind == DEPENDS_ON_PRESENT)
        dependency->value = streq(type_at(AT_FDCWD, dependency_path(dependency, arena)), "folder")
                                ? "folder"
                                : "file";
    else
        dependency->value =
            fact_value(dependency->kind, dependency->name, dependencies->environment, arena);
}

static int open_folder(const char *path) {
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* A stamp under which the names are absent. A dangling link's target could appear under any. */
static FileStamp stamp_folder(const Dependency *first, const Dependency *end) {
    _cleanup_close_ int fd = open_folder(first->folder);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return (FileStamp){0};

    FileStamp stamp = settled_stamp(&status);
    for (const Dependency *at = first; at < end && streq(at->folder, first->folder); at++)
        if (at->kind == DEPENDS_ON_ABSENT &&
            fstatat(fd, at->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return (FileStamp){0};
    return stamp;
}

static void add_folders(Dependencies *dependencies) {
    __auto_type sorted = TAKE(dependencies->list, (__typeof__(dependencies->list)){0});
    const char *folder = "";

    array_foreach (dependency, &sorted) {
        if (!streq(dependency->folder, folder)) {
            folder = dependency->folder;
            add(dependencies, (Dependency){DEPENDS_ON_FOLDER, folder, folder, "",
                                           stamp_folder(dependency, sorted.items + sorted.count)});
        }
        add(dependencies, *dependency);
    }
}

void dependencies_seal(Dependencies *dependencies) {
    sort_uniquely(dependencies);
    array_foreach (dependency, &dependencies->list)
        if (!dependency->value)
            seal(dependencies, dependency);
    sort_uniquely(dependencies);
    add_folders(dependencies);
}

void dependencies_encode(const Dependencies *dependencies, bool with_stamps, Buffer *bytes) {
    array_foreach (dependency, &dependencies->list) {
        buffer_add(bytes, BYTES(&dependency->kind, 1));
        if (with_stamps && has_stamp(dependency->kind))
            buffer_add(bytes, BYTES(&dependency->stamp, sizeof dependency->stamp));
        buffer_add(bytes, BYTES(dependency->name, strlen(dependency->name) + 1));
        buffer_add(bytes, BYTES(dependency->value, strlen(dependency->value) + 1));
    }
}

/* Checking. */

typedef struct OpenFolder {
    const char *path;
    int fd;
    bool is_unchanged;
} OpenFolder;

static const char *read_string(Reader *reader) {
    size_t length =
        reader->failed ? 0 : strnlen((const char *)reader->rest.data, reader->rest.size);

    return (const char *)reader_bytes(reader, length + 1).data;
}

static bool read_dependency(Reader *reader, Dependency *dependency) {
    dependency->kind = reader_u8(reader);
    if (has_stamp(dependency->kind)) {
        Bytes stamp = reader_bytes(reader, sizeof dependency->stamp);

        if (!reader->failed)
            memcpy(&dependency->stamp, stamp.data, stamp.size);
    }
    dependency->name = read_string(reader);
    dependency->value = read_string(reader);
    return !reader->failed && dependency->kind <= DEPENDS_ON_ABSENT;
}

static void enter_folder(OpenFolder *folder, const Dependency *dependency) {
    struct stat status;

    closep(&folder->fd);
    *folder = (OpenFolder){dependency->name, open_folder(dependency->name)};
    folder->is_unchanged = folder->fd >= 0 && fstat(folder->fd, &status) == 0 &&
                           file_stamp_equal(file_stamp_of(&status), dependency->stamp);
}

static bool has_same_content(Dependencies *dependencies, Dependency *file, int folder) {
    Arena *arena = arena_of(dependencies);
    struct stat status;

    if (folder < 0 || fstatat(folder, file->name, &status, 0) < 0)
        return false;
    if (file_stamp_equal(file_stamp_of(&status), file->stamp))
        return true;
    dependencies->restamped = true;
    return streq(hash_file(dependency_path(file, arena), &file->stamp, arena) ?: "unreadable",
                 file->value);
}

static bool holds(Dependencies *dependencies, Dependency *dependency, const OpenFolder *folder) {
    switch (dependency->kind) {
    case DEPENDS_ON_FOLDER:
        return true;
    case DEPENDS_ON_FILE:
        return has_same_content(dependencies, dependency, folder->fd);
    case DEPENDS_ON_ABSENT:
        return folder->is_unchanged || !*type_at(folder->fd, dependency->name);
    case DEPENDS_ON_PRESENT:
        return streq(type_at(folder->fd, dependency->name), dependency->value);
    default:
        if (dependency->kind == FACT_MESSAGES &&
            !streq(dependency->name, message_style(dependencies->session)))
            return false;
        return streq(fact_value(dependency->kind, dependency->name, dependencies->environment,
                                arena_of(dependencies)),
                     dependency->value);
    }
}

static const char *describe_change(const Dependency *dependency, Arena *arena) {
    if (dependency->kind < FACT_COUNT)
        return arena_printf(arena, "%s has changed",
                            fact_describe(dependency->kind, dependency->name, arena));

    const char *path = dependency_path(dependency, arena);
    if (dependency->kind == DEPENDS_ON_ABSENT)
        return arena_printf(arena, "%s is new", path);
    return arena_printf(arena, "%s %s", path, *type_at(AT_FDCWD, path) ? "has changed" : "is gone");
}

const char *dependencies_check(Dependencies *dependencies, Bytes encoded) {
    OpenFolder folder = {.path = "", .fd = -1};
    Reader reader = {.rest = encoded};
    const char *change = NULL;

    dependencies->list.count = 0;
    dependencies->restamped = false;
    while (!change && reader.rest.size > 0) {
        Dependency *dependency = add(dependencies, (Dependency){0});

        if (!read_dependency(&reader, dependency)) {
            change = "the manifest is damaged";
            break;
        }
        if (dependency->kind == DEPENDS_ON_FOLDER)
            enter_folder(&folder, dependency);
        dependency->folder = folder.path;
        if (!holds(dependencies, dependency, &folder))
            change = describe_change(dependency, arena_of(dependencies));
    }
    closep(&folder.fd);
    return change;
}
