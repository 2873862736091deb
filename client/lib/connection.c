#include "client/lib/connection.h"

#include <stdalign.h>
#include <sys/socket.h>

#include "protocol/base/io.h"

/* Holds a typical reply whole, so that one read() fetches it. */
#define INBOX_SIZE (64 * KIB)
/* Up to here, copying frames together costs less than a system call for each. */
#define BATCH_SIZE (32 * KIB)

int connection_init(Connection *connection) {
    *connection = (Connection){.fd = -1, .inbox = malloc(INBOX_SIZE)};
    return connection->inbox ? 0 : -ENOMEM;
}

void connection_deinit(Connection *connection) {
    connection_close(connection);
    buffer_deinit(&connection->prefix);
    buffer_deinit(&connection->vectors);
    free(connection->inbox);
}

void connection_close(Connection *connection) {
    closep(&(int){TAKE_FD(connection->fd)});
    free(TAKE_PTR(connection->incoming.memory));
    connection->inbox_start = connection->inbox_end = 0;
    connection->holding = connection->is_full = connection->peer_moved = false;
}

static void add_vector(Buffer *vectors, Bytes bytes) {
    struct iovec vector = {(void *)bytes.data, bytes.size};

    buffer_add(vectors, BYTES(&vector, sizeof vector));
}

/* Keeps the room of a healthy buffer for the next frame. */
static void reuse(Buffer *buffer) {
    if (buffer->failed)
        buffer_deinit(buffer);
    buffer_truncate(buffer, 0);
}

int connection_stage(Connection *connection, const Frame *frame) {
    if (!connection->holding)
        reuse(&connection->prefix);
    connection->holding = false;
    reuse(&connection->vectors);
    connection->vectors_sent = 0;

    int r = frame_write_prefix(frame, &connection->prefix);
    if (r < 0)
        return r;

    add_vector(&connection->vectors, buffer_bytes(&connection->prefix));
    array_foreach (blob, &frame->blobs)
        add_vector(&connection->vectors, *blob);
    return connection->vectors.failed ? -ENOMEM : 0;
}

bool connection_hold(Connection *connection) {
    const struct iovec *vectors = (void *)connection->vectors.data;
    size_t count = connection->vectors.size / sizeof *vectors, size = 0;

    for (size_t i = 0; i < count; i++)
        size += vectors[i].iov_len;
    if (size > BATCH_SIZE)
        return false;

    for (size_t i = 1; i < count; i++)
        buffer_add(&connection->prefix, BYTES(vectors[i].iov_base, vectors[i].iov_len));
    connection->holding = true;
    return true;
}

int connection_send(Connection *connection) {
    struct iovec *vectors = (void *)connection->vectors.data;
    size_t first = connection->vectors_sent;
    const void *start = vectors[first].iov_base;
    int r = send_vectors(connection->fd, vectors, connection->vectors.size / sizeof *vectors,
                         &connection->vectors_sent, MSG_DONTWAIT);

    if (connection->is_full)
        connection->peer_moved |=
            connection->vectors_sent > first || vectors[first].iov_base != start;
    connection->is_full = r == -EAGAIN;
    if (r < 0 && r != -EAGAIN)
        shutdown(connection->fd, SHUT_RDWR);
    return r;
}

static Bytes unread(const Connection *connection) {
    return BYTES(connection->inbox + connection->inbox_start,
                 connection->inbox_end - connection->inbox_start);
}

bool connection_has_frame(const Connection *connection) {
    Bytes rest = unread(connection);
    FrameHeader header;

    return rest.size >= FRAME_HEADER_SIZE && (frame_header_parse(&header, rest) < 0 ||
                                              rest.size - FRAME_HEADER_SIZE >= header.body_size);
}

/* Adds to `*filled` how many bytes came. After a signal, a retry would begin the time-out anew. */
static int receive_some(Connection *connection, uint8_t *data, size_t size, size_t *filled,
                        bool wait) {
    ssize_t n = recv(connection->fd, data + *filled, size - *filled, wait ? 0 : MSG_DONTWAIT);

    if (n < 0)
        return errno == EINTR ? -EAGAIN : -errno;
    if (n == 0)
        return -ECONNRESET;
    connection->peer_moved = true;
    *filled += (size_t)n;
    return 0;
}

static int fill_inbox(Connection *connection, size_t wanted, bool wait) {
    int r = 0;

    while (r == 0 && unread(connection).size < wanted) {
        Bytes rest = unread(connection);

        memmove(connection->inbox, rest.data, rest.size);
        connection->inbox_start = 0;
        connection->inbox_end = rest.size;
        r = receive_some(connection, connection->inbox, INBOX_SIZE, &connection->inbox_end, wait);
    }
    return r;
}

/* Reads a header and the first blob's size, which together say where blob 1 will lie. */
static int begin_frame(Connection *connection, bool wait) {
    FrameHeader header;

    int r = fill_inbox(connection, FRAME_HEADER_SIZE, wait);
    if (r == 0 && frame_header_parse(&header, unread(connection)) < 0)
        r = -EPROTO;
    if (r == 0 && header.blob_count > 0)
        r = fill_inbox(connection, FRAME_HEADER_SIZE + 4, wait);
    if (r != 0)
        return r;

    uint8_t *memory = malloc(alignof(max_align_t) + header.body_size);
    if (!memory)
        return -ENOMEM;
    connection->inbox_start += FRAME_HEADER_SIZE;

    Bytes rest = unread(connection);
    size_t blob_1_at =
        4 * header.blob_count + header.meta_size + reader_u32(&(Reader){.rest = rest});
    uint8_t *body = memory + -blob_1_at % alignof(max_align_t);
    size_t at_hand = MIN(rest.size, header.body_size);

    memcpy(body, rest.data, at_hand);
    connection->inbox_start += at_hand;
    connection->incoming = (Received){header, BYTES(body, at_hand), memory};
    return 0;
}

int connection_receive(Connection *connection, Received *frame, bool wait) {
    Received *incoming = &connection->incoming;

    int r = incoming->memory ? 0 : begin_frame(connection, wait);
    while (r == 0 && incoming->body.size < incoming->header.body_size)
        r = receive_some(connection, (uint8_t *)incoming->body.data, incoming->header.body_size,
                         &incoming->body.size, wait);
    if (r == 0)
        *frame = TAKE(*incoming, (Received){0});
    return r;
}
