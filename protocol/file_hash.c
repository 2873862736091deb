/*
 * A hash is remembered in a symbolic link, which is made and read whole in one call each. It is
 * named after the path, so a tool that is replaced leaves nothing behind:
 *
 *   tools/FUNCTION-HASH_OF_PATH -> DEVICE-INODE-SIZE-CHANGE_TIME-HASH
 */

#include "protocol/file_hash.h"

#include <fcntl.h>
#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "protocol/base/clock.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

/* Linux stamps files by a clock that ticks every 10 ms or less. FAT keeps only even seconds. */
#define FINE_TICK_NSEC 20000000
#define COARSE_TICK_NSEC (2 * NSEC_PER_SEC + FINE_TICK_NSEC)
#define ATTEMPTS 5

FileStamp file_stamp(const char *path) {
    struct stat status;

    return stat(path, &status) < 0 ? (FileStamp){0} : file_stamp_of(&status);
}

bool file_stamp_equal(FileStamp a, FileStamp b) {
    return a.device == b.device && a.inode == b.inode && a.size == b.size &&
           a.changed_nsec == b.changed_nsec;
}

static int compute_xxh3(int fd, char *hex) {
    uint8_t chunk[32 * KIB];
    XXH128_canonical_t hash;
    XXH3_state_t state;
    ssize_t size;

    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    while ((size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        XXH3_128bits_update(&state, chunk, (size_t)size);
    if (size < 0)
        return -errno;
    XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(&state));
    bytes_to_hex(BYTES(hash.digest, sizeof hash.digest), hex);
    return 0;
}

const HashFunction hash_xxh3 = {"xxh3", XXH3_HEX_SIZE - 1, compute_xxh3};

/* Two writes in one tick of the file system's clock share a stamp. Waits for that tick to end. */
static void outwait(FileStamp stamp) {
    uint64_t tick = stamp.changed_nsec % NSEC_PER_SEC ? FINE_TICK_NSEC : COARSE_TICK_NSEC;
    struct timespec pause = timespec_of(tick);

    if (time_of_day_nsec() < stamp.changed_nsec + tick)
        (void)TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
}

static int compute(const char *path, const HashFunction *function, char *hex, FileStamp *stamp) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    *stamp = file_stamp_of(&status);
    outwait(*stamp);
    return function->compute(fd, hex) ?: file_stamp_equal(*stamp, file_stamp(path)) ? 0 : -EAGAIN;
}

static const char *link_target(Arena *arena, FileStamp stamp, const char *hex) {
    return arena_printf(arena, "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%s", stamp.device,
                        stamp.inode, stamp.size, stamp.changed_nsec, hex);
}

static bool recall(Arena *arena, const char *link, FileStamp stamp, size_t digits, char *hex) {
    char target[NAME_MAX + 1] = "";
    const char *prefix = link_target(arena, stamp, "");
    const char *found =
        prefix && readlink(link, target, NAME_MAX) > 0 ? startswith(target, prefix) : NULL;

    if (!found || strspn(found, "0123456789abcdef") != digits || found[digits])
        return false;
    memcpy(hex, found, digits + 1);
    return true;
}

static void remember(Arena *arena, const char *link, FileStamp stamp, const char *hex) {
    const char *target = link_target(arena, stamp, hex), *folder = path_parent(link, arena);

    if (!target || !folder || make_directories(folder, 0700) < 0)
        return;
    unlink(link);
    (void)!symlink(target, link);
}

int file_hash(const char *path, const HashFunction *function, const char *cache_folder, char *hex,
              FileStamp *stamp) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const char *link = cache_folder ? arena_printf(&arena, "%s/tools/%s-%016" PRIx64, cache_folder,
                                                   function->name, XXH3_64bits(path, strlen(path)))
                                    : NULL;
    int r = -EAGAIN;

    *stamp = file_stamp(path);
    if (link && recall(&arena, link, *stamp, function->digits, hex))
        return 0;
    for (int attempt = 0; r == -EAGAIN && attempt < ATTEMPTS; attempt++)
        r = compute(path, function, hex, stamp);
    if (r == 0 && link)
        remember(&arena, link, *stamp, hex);
    return r;
}
