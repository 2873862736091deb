#include "protocol/lock_file.h"

#include <fcntl.h>
#include <limits.h>

#include "protocol/base/io.h"
#include "protocol/schema.h"

static const Schema holder_schema =
    SCHEMA(LockHolder, FIELD(LockHolder, pid, NUMBER), FIELD(LockHolder, version, STRING),
           FIELD(LockHolder, worker, STRING));

const char *lock_file_path(const char *socket, Arena *arena) {
    return arena_printf(arena, "%s.lock", socket);
}

int lock_file_write(int fd, const LockHolder *holder) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (ftruncate(fd, 0) < 0)
        return -errno;
    return schema_encode(&holder_schema, holder, &text) ?: write_all(fd, buffer_bytes(&text));
}

int lock_file_read(LockHolder *holder, const char *socket, Arena *arena) {
    const char *path = lock_file_path(socket, arena);
    _cleanup_close_ int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    char text[2 * PATH_MAX];

    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (size < 0)
        return -errno;

    *holder = (LockHolder){0};
    int r = schema_decode(&holder_schema, BYTES(text, (size_t)size), SCHEMA_LENIENT, holder, arena,
                          NULL);
    return r == 0 && (!holder->version || !holder->worker) ? -EBADMSG : r;
}
