#include "cache/disk/entry_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "protocol/base/clock.h"
#include "protocol/base/io.h"

#define DRAFT_PREFIX ".new-"
#define DRAFT_TEMPLATE DRAFT_PREFIX "XXXXXX"
/* O_NONBLOCK, or a named pipe in an entry's place would hang us. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

/* The path of `name` in the entry's folder, or without a name that of the entry. */
static int make_path(char path[PATH_MAX], const char *root, const Address *address,
                     const char *name) {
    char hex[DIGEST_HEX_SIZE];

    if (!domain_is_valid(address->domain))
        return -EINVAL;
    bytes_to_hex(digest_bytes(&address->key), hex);

    int length = snprintf(path, PATH_MAX, "%s/%s/%.2s/%s", root, address->domain, hex, name ?: hex);

    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

/* Another user's file could hold any code, whatever its checksum. */
static bool is_ours(const struct stat *status) {
    return S_ISREG(status->st_mode) && (status->st_uid == 0 || status->st_uid == geteuid());
}

static int describe(const struct stat *status, EntryFile *file) {
    if (!is_ours(status))
        return -ENOENT;
    file->size = (uint64_t)status->st_size;
    file->used = MAX(nsec_of(status->st_mtim), 1);
    return 0;
}

int entry_file_stat(const char *root, const Address *address, EntryFile *file) {
    char path[PATH_MAX];
    struct stat status;
    int r = make_path(path, root, address, NULL);

    if (r < 0)
        return r;
    return lstat(path, &status) < 0 ? -errno : describe(&status, file);
}

int entry_file_open(const char *root, const Address *address, EntryFile *file) {
    char path[PATH_MAX];
    struct stat status;
    int r = make_path(path, root, address, NULL);

    if (r < 0)
        return r;

    _cleanup_close_ int fd = open(path, READ_FLAGS);

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    r = describe(&status, file);
    return r < 0 ? r : TAKE_FD(fd);
}

int entry_file_read(const char *root, Address *address, EntryFile *file, Blob **value) {
    _cleanup_close_ int fd = entry_file_open(root, address, file);
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    int r = fd < 0 ? fd : read_to_end(fd, ENTRY_MAX_SIZE, &bytes);

    if (r < 0)
        return r == -EFBIG ? -EBADMSG : r;
    return entry_open(buffer_bytes(&bytes), address, value);
}

int entry_file_remove(const char *root, const Address *address) {
    char path[PATH_MAX];
    int r = entry_file_stat(root, address, &(EntryFile){0}) ?: make_path(path, root, address, NULL);

    if (r < 0)
        return r;
    return unlink(path) < 0 ? -errno : 0;
}

static void set_used(const char *path, uint64_t used) {
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, timespec_of(used)};

    (void)utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

void entry_file_set_used(const char *root, const Address *address, uint64_t used) {
    char path[PATH_MAX];

    if (make_path(path, root, address, NULL) == 0)
        set_used(path, used);
}

static int draft_create(EntryDraft *draft, const char *root, const Address *address) {
    int r = make_path(draft->path, root, address, DRAFT_TEMPLATE);
    struct stat status;

    if (r < 0)
        return r;
    draft->fd = mkostemp(draft->path, O_CLOEXEC);
    if (draft->fd < 0)
        return -errno;
    /* A walk may take the draft for abandoned in the moment before it is locked. */
    (void)TEMP_FAILURE_RETRY(flock(draft->fd, LOCK_EX));
    return fstat(draft->fd, &status) == 0 && status.st_nlink == 0 ? -ENOENT : 0;
}

int entry_draft_write(EntryDraft *draft, const char *root, const Address *address, Bytes bytes) {
    int r = draft_create(draft, root, address);

    for (int attempt = 0; r == -ENOENT && attempt < 3; attempt++) {
        char folder[PATH_MAX];

        entry_draft_deinit(draft);
        r = make_path(folder, root, address, "") ?: make_directories(folder, 0700);
        if (r == 0)
            r = draft_create(draft, root, address);
    }
    return r < 0 ? r : write_all(draft->fd, bytes);
}

int entry_draft_publish(EntryDraft *draft, const char *root, const Address *address,
                        uint64_t used) {
    char path[PATH_MAX];
    int r = make_path(path, root, address, NULL);

    if (r < 0)
        return r;
    set_used(draft->path, used);
    if (rename(draft->path, path) < 0)
        return -errno;
    close(TAKE_FD(draft->fd));
    return 0;
}

void entry_draft_deinit(EntryDraft *draft) {
    if (draft->fd < 0)
        return;
    unlink(draft->path);
    close(TAKE_FD(draft->fd));
}

static void remove_if_abandoned(int folder, const char *name) {
    _cleanup_close_ int fd = openat(folder, name, READ_FLAGS);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && is_ours(&status) && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
}

typedef enum Level { LEVEL_DOMAIN, LEVEL_SHARD, LEVEL_ENTRY, LEVEL_COUNT } Level;

typedef struct Walk {
    EntryVisitor *visit;
    void *context;
    const char *after[LEVEL_COUNT]; /* the names along the path to resume behind */
    const char *shard;
    Address address;
} Walk;

static bool walk_folder(Walk *walk, int folder, Level level, bool resuming);

static bool walk_file(Walk *walk, int folder, const char *name) {
    if (startswith(name, DRAFT_PREFIX) && strlen(name) == strlen(DRAFT_TEMPLATE))
        remove_if_abandoned(folder, name);
    else if (startswith(name, walk->shard) && digest_parse(&walk->address.key, name))
        return walk->visit(walk->context, &walk->address);
    return true;
}

static bool walk_name(Walk *walk, int folder, const char *name, Level level, bool resuming) {
    int order = resuming ? strcmp(name, walk->after[level]) : 1;

    if (level == LEVEL_ENTRY)
        return order <= 0 || walk_file(walk, folder, name);

    bool well_named = level == LEVEL_DOMAIN
                          ? address_set_domain(&walk->address, bytes_of_string(name))
                          : strlen(name) == 2 && strspn(name, "0123456789abcdef") == 2;

    if (order < 0 || !well_named)
        return true;

    _cleanup_close_ int child = openat(folder, name, READ_FLAGS | O_DIRECTORY);

    walk->shard = name;
    return child < 0 || walk_folder(walk, child, level + 1, order == 0);
}

static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool walk_folder(Walk *walk, int folder, Level level, bool resuming) {
    _cleanup_free_ struct dirent **names = NULL;
    int count = scandirat(folder, ".", &names, NULL, compare_names);
    bool going = true;

    for (int i = 0; i < count; i++) {
        going = going && walk_name(walk, folder, names[i]->d_name, level, resuming);
        free(names[i]);
    }
    return going;
}

bool entry_files_walk(const char *root, const Address *after, EntryVisitor *visit, void *context) {
    _cleanup_close_ int folder = open(root, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    char hex[DIGEST_HEX_SIZE] = "", shard[3] = "";
    Walk walk = {.visit = visit, .context = context, .after = {"", shard, hex}};

    if (after) {
        walk.after[LEVEL_DOMAIN] = after->domain;
        bytes_to_hex(digest_bytes(&after->key), hex);
        memcpy(shard, hex, 2);
    }
    return folder < 0 || walk_folder(&walk, folder, LEVEL_DOMAIN, after != NULL);
}
