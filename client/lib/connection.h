#pragma once

/*
 * Moves frames over one socket, a piece at a time. Blobs are sent from where they lie, and a large
 * reply is read straight into the memory that its user will get. With `wait`, a read first sleeps
 * for up to the socket's time-out, which saves a lone request its poll().
 */

#include "protocol/frame.h"

/* Blob 1 is aligned as by malloc(), and one spare byte follows the body. */
typedef struct Received {
    FrameHeader header;
    Bytes body;
    void *memory;
} Received;

typedef struct Connection {
    int fd;
    const char *path;

    Buffer prefix, vectors; /* of the frame being sent */
    size_t vectors_sent;
    bool holding; /* `prefix` has whole frames, which leave with the next */

    bool is_full;    /* the socket took no more when last tried */
    bool peer_moved; /* it has written, or made room; its owner clears this */

    uint8_t *inbox;
    size_t inbox_start, inbox_end;
    Received incoming; /* its body is what has come so far */
} Connection;

int connection_init(Connection *connection);
void connection_deinit(Connection *connection);
/* Closes the socket and forgets unfinished frames. */
void connection_close(Connection *connection);

/* Makes `frame` the one to send. Its blobs are borrowed until it has gone. */
int connection_stage(Connection *connection, const Frame *frame);
/* Copies a small staged frame, so that the next can be staged behind it. False if it is large. */
bool connection_hold(Connection *connection);
/* After a failure, what the peer has already said can still be received, and then the end. */
int connection_send(Connection *connection);
/* The caller frees the frame's memory. -ECONNRESET at the end. */
int connection_receive(Connection *connection, Received *frame, bool wait);
/* True if a whole frame has been read already, of which poll() no longer knows. */
bool connection_has_frame(const Connection *connection);
