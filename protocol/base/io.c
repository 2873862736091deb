#include "protocol/base/io.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>

int read_exactly(int fd, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));

        if (n <= 0)
            return n < 0 ? -errno : -ECONNRESET;
        done += (size_t)n;
    }
    return 0;
}

int write_all(int fd, Bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.size - done));

        if (n < 0)
            return -errno;
        done += (size_t)n;
    }
    return 0;
}

int send_vectors(int fd, struct iovec *vectors, size_t count, size_t *next, int flags) {
    while (*next < count) {
        struct msghdr message = {.msg_iov = vectors + *next,
                                 .msg_iovlen = MIN(count - *next, IOV_MAX)};
        ssize_t n = TEMP_FAILURE_RETRY(sendmsg(fd, &message, flags | MSG_NOSIGNAL));

        if (n < 0)
            return -errno;

        size_t sent = (size_t)n;
        while (*next < count && sent >= vectors[*next].iov_len)
            sent -= vectors[(*next)++].iov_len;
        if (*next < count) {
            vectors[*next].iov_base = (char *)vectors[*next].iov_base + sent;
            vectors[*next].iov_len -= sent;
        }
    }
    return 0;
}

int send_all(int fd, struct iovec *vectors, size_t count) {
    return send_vectors(fd, vectors, count, &(size_t){0}, 0);
}

int read_to_end(int fd, size_t limit, Buffer *buffer) {
    size_t start = buffer->size;
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit)
        return -EFBIG;

    /* One byte over a file's size lets the read that finds its end do without more room. */
    size_t room = status.st_size > 0 ? (size_t)status.st_size + 1 : 64 * KIB;
    for (;;) {
        uint8_t *space = buffer_extend(buffer, room);
        if (!space)
            return -ENOMEM;

        ssize_t n = TEMP_FAILURE_RETRY(read(fd, space, room));
        buffer_truncate(buffer, buffer->size - room + (size_t)MAX(n, 0));
        if (n <= 0)
            return n < 0 ? -errno : 0;
        if (buffer->size - start > limit)
            return -EFBIG;
        room = (size_t)n < room ? room - (size_t)n : 64 * KIB;
    }
}

int read_file(const char *path, size_t limit, Buffer *buffer) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : read_to_end(fd, limit, buffer);
}

int write_file_atomically(const char *path, Bytes bytes, mode_t mode) {
    const char *slash = strrchr(path, '/');
    char temporary[PATH_MAX];
    uint64_t unique;

    /* Not mkstemp(): it ignores the umask. Not a suffix: the name may be as long as it can be. */
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -errno;
    if (snprintf(temporary, sizeof temporary, "%.*s.tmp-%016" PRIx64,
                 slash ? (int)(slash - path + 1) : 0, path, unique) >= PATH_MAX)
        return -ENAMETOOLONG;

    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;

    int r = write_all(fd, bytes);
    if (close(fd) < 0 && r == 0)
        r = -errno;
    if (r == 0 && rename(temporary, path) < 0)
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

int make_directories(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;

    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -errno;

    _cleanup_free_ char *parent = strndup(path, (size_t)(slash - path));
    int r = parent ? make_directories(parent, mode) : -ENOMEM;
    if (r < 0)
        return r;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int remove_tree(const char *path) {
    return nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS) == 0 ? 0 : -errno;
}
