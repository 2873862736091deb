#pragma once

/*
 * Frames over a non-blocking socket, to a client or a worker. A wake-up makes one read and delivers
 * a bounded number of frames, so no peer can keep the loop. A frame that arrives whole is delivered
 * from a buffer that all channels share; only one that arrives in pieces is allocated. What is sent
 * during a wake-up leaves in one system call.
 */

#include <uv.h>

#include "cache/blob.h"
#include "daemon/util/quota.h"
#include "protocol/base/list.h"
#include "protocol/frame.h"

typedef struct Channel Channel;

typedef struct Arrival {
    FrameHeader header;
    Bytes bytes; /* the whole frame, with its id zeroed so that equal requests are equal bytes */
    Blob *blob;  /* what holds them, or NULL for the shared buffer */
} Arrival;

typedef struct ChannelHooks {
    /* Judges a header, given what frame_header_parse() said. False skips the body. */
    bool (*admit)(Channel *channel, const FrameHeader *header, int error);
    void (*receive)(Channel *channel, const Arrival *arrival);
    /* The peer has gone, or has all its answers after it stopped sending. The owner closes. */
    void (*hang_up)(Channel *channel);
    /* The last call: the channel's memory may go. */
    void (*closed)(Channel *channel);
} ChannelHooks;

struct Channel {
    const ChannelHooks *hooks;
    int fd, events, open_handles;
    uv_poll_t poll;
    uv_idle_t resume; /* while `unread` holds frames that the last wake-up left */

    Buffer unread;
    Arrival partial;
    size_t filled, to_skip;
    uint64_t reads, read_at_ms;

    List output;
    Quota *output_quota; /* past its limit, a channel with unsent output is not read */
    uint64_t output_limit;
    int answers_owed;

    bool corked, input_ended, finishing, broken, closing;
};

void channel_open(Channel *channel, uv_loop_t *loop, int fd, const ChannelHooks *hooks);
void channel_close(Channel *channel);
/* Delivers no more frames, sends what is queued, and lets the peer see the end. */
void channel_finish(Channel *channel);

/* Sends a whole frame that `owner` holds, under another id. */
void channel_send_bytes(Channel *channel, uint32_t id, Blob *owner, Bytes frame);
/* Blob i is sent from where it lies if `owners` and owners[i] are given, and is copied if not. */
int channel_send(Channel *channel, const Frame *frame, Blob *const *owners);

/* A peer that has stopped sending is kept while it is owed answers. */
void channel_owe(Channel *channel, int answers);

/* For how long the peer has left a frame unfinished; 0 between frames. */
uint64_t channel_stalled_ms(const Channel *channel);

/* A reference to a blob with the arrival's bytes, or NULL without memory. */
Blob *arrival_keep(const Arrival *arrival);
