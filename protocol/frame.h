#pragma once

/*
 * Every message, from a client or to a worker, is one frame:
 *
 *   frame  := header body
 *   header := "NVMD" version:u16 type:u16 id:u32 meta_size:u32 blob_count:u32 body_size:u32
 *   body   := blob_size:u32{blob_count} meta blob{blob_count}
 */

#include <sys/uio.h>

#include "protocol/base/arena.h"

#define FRAME_VERSION 1
#define FRAME_HEADER_SIZE 24
#define FRAME_MAX_BODY GIB
#define FRAME_MAX_META (16 * MIB)
#define FRAME_MAX_BLOBS 65536

typedef enum FrameType {
    FRAME_HELLO = 1,
    FRAME_COMPILE = 2,
    FRAME_CANCEL = 3,
    FRAME_STATS = 4,
    FRAME_CLEAR = 5,
    FRAME_STOP = 6,
    FRAME_RELOAD = 7,
    FRAME_VERIFY_CACHE = 8,
    FRAME_EXPORT = 9,
    FRAME_IMPORT = 10,
    FRAME_PING = 11,
    FRAME_DIAGNOSE = 12,
    FRAME_GET_RECORD = 13,
    FRAME_PUT_RECORD = 14,
    FRAME_COUNT = 15,

    FRAME_REPLY = 64,
    FRAME_PROGRESS = 65,

    /* Between the daemon and its workers: see job.h. */
    FRAME_SETUP = 128,
    FRAME_READY = 129,
    FRAME_JOB = 130,
    FRAME_RESULT = 131,
} FrameType;

typedef struct FrameHeader {
    uint16_t version, type;
    uint32_t id, meta_size, blob_count, body_size;
} FrameHeader;

/* Borrows its metadata and blobs. */
typedef struct Frame {
    FrameType type;
    uint32_t id;
    Bytes meta;
    BytesList blobs;
} Frame;

/*
 * -EBADMSG: not a frame, or its sizes disagree. -EPROTONOSUPPORT: another version.
 * -EMSGSIZE: past a limit. The fields are filled in all the same.
 */
int frame_header_parse(FrameHeader *header, Bytes bytes);
void frame_header_write(const FrameHeader *header, uint8_t bytes[FRAME_HEADER_SIZE]);

int frame_parse_body(Frame *frame, const FrameHeader *header, Bytes body, Arena *arena);
/* Cuts one whole frame off the front of `bytes`. */
int frame_parse(Frame *frame, Bytes *bytes, Arena *arena);

/* A blob that the frame lacks is empty. */
static inline Bytes frame_blob(const Frame *frame, size_t index) {
    return index < frame->blobs.count ? frame->blobs.items[index] : (Bytes){0};
}

/* Appends all that comes before the blobs, for callers that send those from where they lie. */
int frame_write_prefix(const Frame *frame, Buffer *buffer);
int frame_write(const Frame *frame, Buffer *buffer);

/* Blocking. A received frame lives in the arena; -ECONNRESET when the peer has gone. */
int frame_send(int fd, const Frame *frame);
int frame_receive(int fd, Frame *frame, Arena *arena);
