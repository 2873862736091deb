#pragma once

/* Blocking file and descriptor I/O that finishes what it starts. */

#include <sys/stat.h>
#include <sys/uio.h>

#include "protocol/base/bytes.h"

/* -ECONNRESET if the data ends early. */
int read_exactly(int fd, void *data, size_t size);
int write_all(int fd, Bytes bytes);
/* Sends on a socket without SIGPIPE. Uses up `vectors`. */
int send_all(int fd, struct iovec *vectors, size_t count);
/* The same from vector `*next` on, which it advances, so that a call can resume after -EAGAIN. */
int send_vectors(int fd, struct iovec *vectors, size_t count, size_t *next, int flags);

/* These append to the buffer. -EFBIG past `limit` bytes. */
int read_to_end(int fd, size_t limit, Buffer *buffer);
int read_file(const char *path, size_t limit, Buffer *buffer);

/* Writes beside `path` and renames, so that the file appears whole or not at all. */
int write_file_atomically(const char *path, Bytes bytes, mode_t mode);
/* As mkdir -p. */
int make_directories(const char *path, mode_t mode);
/* As rm -r. Follows no link. */
int remove_tree(const char *path);
