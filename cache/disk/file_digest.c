/*
 * What is remembered of a file is an ordinary entry, in a folder of its own. Its key is the digest
 * of the path, so a tool that is replaced leaves nothing behind, and its value is:
 *
 *   device:u64 inode:u64 size:u64 changed_nsec:u64 digest:u8{32} content:u8{32}
 */

#include "cache/disk/file_digest.h"

#include <fcntl.h>

#include "cache/clock.h"
#include "cache/disk/entry_files.h"
#include "protocol/base/io.h"

/* Linux stamps files by a clock that ticks every 10 ms or less. FAT keeps only even seconds. */
#define FINE_TICK_NSEC 20000000
#define COARSE_TICK_NSEC (2 * NSEC_PER_SEC + FINE_TICK_NSEC)
#define ATTEMPTS 5

static FileStamp stamp_of(const struct stat *status) {
    return (FileStamp){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                       nsec_of(status->st_ctim)};
}

FileStamp file_stamp(const char *path) {
    struct stat status;

    return stat(path, &status) < 0 ? (FileStamp){0} : stamp_of(&status);
}

bool file_stamp_equal(FileStamp a, FileStamp b) {
    return a.device == b.device && a.inode == b.inode && a.size == b.size &&
           a.changed_nsec == b.changed_nsec;
}

/* Two writes in one tick of the file system's clock share a stamp. Waits for that tick to end. */
static void outwait(FileStamp stamp) {
    uint64_t tick = stamp.changed_nsec % NSEC_PER_SEC ? FINE_TICK_NSEC : COARSE_TICK_NSEC;
    struct timespec pause = timespec_of(tick);

    if (time_of_day_nsec() < stamp.changed_nsec + tick)
        (void)TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
}

static int compute(FileDigest *digest, const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    digest->stamp = stamp_of(&status);
    outwait(digest->stamp);

    int r = digest_of_descriptor(&digest->digest, fd) ?: tool_content_id(path, digest->content);

    if (r < 0)
        return r;
    return file_stamp_equal(digest->stamp, file_stamp(path)) ? 0 : -EAGAIN;
}

static bool recall(FileDigest *digest, FileStamp stamp, const char *root, Address address) {
    _cleanup_(blob_unrefp) Blob *value = NULL;

    if (entry_file_read(root, &address, &(EntryFile){0}, &value) != 0)
        return false;

    Reader reader = {.rest = blob_bytes(value)};

    digest->stamp.device = reader_u64(&reader);
    digest->stamp.inode = reader_u64(&reader);
    digest->stamp.size = reader_u64(&reader);
    digest->stamp.changed_nsec = reader_u64(&reader);

    Bytes sha256 = reader_bytes(&reader, DIGEST_SIZE);
    Bytes content = reader_bytes(&reader, TOOL_CONTENT_SIZE - 1);

    if (reader.failed || !file_stamp_equal(digest->stamp, stamp))
        return false;
    memcpy(digest->digest.bytes, sha256.data, sha256.size);
    memcpy(digest->content, content.data, content.size);
    digest->content[content.size] = '\0';
    return true;
}

static void remember(const FileDigest *digest, const char *root, const Address *address) {
    _cleanup_(buffer_deinit) Buffer value = {0}, bytes = {0};
    _cleanup_(entry_draft_deinit) EntryDraft draft = ENTRY_DRAFT_INIT;

    buffer_add_u64(&value, digest->stamp.device);
    buffer_add_u64(&value, digest->stamp.inode);
    buffer_add_u64(&value, digest->stamp.size);
    buffer_add_u64(&value, digest->stamp.changed_nsec);
    buffer_add(&value, digest_bytes(&digest->digest));
    buffer_add_string(&value, digest->content);
    if (!value.failed && entry_write(&bytes, address, buffer_bytes(&value)) == 0 &&
        entry_draft_write(&draft, root, address, buffer_bytes(&bytes)) == 0)
        entry_draft_publish(&draft, root, address, digest->stamp.changed_nsec);
}

int file_digest(FileDigest *digest, const char *path, const char *cache_folder) {
    Address address = {.domain = "tools", .key = digest_of(bytes_of_string(path))};
    int r = -EAGAIN;

    if (cache_folder && recall(digest, file_stamp(path), cache_folder, address))
        return 0;
    for (int attempt = 0; r == -EAGAIN && attempt < ATTEMPTS; attempt++)
        r = compute(digest, path);
    if (r == 0 && cache_folder)
        remember(digest, cache_folder, &address);
    return r;
}
