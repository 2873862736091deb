#include "daemon/util/channel.h"

#include <sys/socket.h>

#include "daemon/util/log.h"

#define FRAMES_PER_WAKE_UP 32
#define READ_SIZE (128 * KIB)
#define VECTORS_PER_WRITE 128

/* Some unsent bytes: those of a blob, or a frame header of its own. */
typedef struct Piece {
    List link;
    Bytes rest;
    Blob *owner;
    Charge charge;
    uint8_t header[FRAME_HEADER_SIZE];
} Piece;

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_resume(uv_idle_t *resume);

static void piece_free(Piece *piece) {
    list_unlink(&piece->link);
    charge_refund(&piece->charge);
    blob_unref(piece->owner);
    free(piece);
}

static Piece *queue_piece(Channel *channel, Blob *owner, Bytes bytes) {
    Piece *piece = must(malloc(sizeof *piece));

    *piece = (Piece){.rest = bytes, .owner = owner ? blob_ref(owner) : NULL};
    /* It keeps all of its owner in memory, however little of that it sends. */
    if (channel->output_quota)
        charge_force(&piece->charge, channel->output_quota,
                     sizeof *piece + (owner ? owner->size : 0));
    list_append(&channel->output, &piece->link);
    return piece;
}

static void drop_sent(Channel *channel, size_t sent) {
    list_foreach (Piece, piece, &channel->output, link) {
        if (sent < piece->rest.size) {
            piece->rest = BYTES(piece->rest.data + sent, piece->rest.size - sent);
            return;
        }
        sent -= piece->rest.size;
        piece_free(piece);
    }
}

static void write_some(Channel *channel) {
    struct iovec vectors[VECTORS_PER_WRITE];
    struct msghdr message = {.msg_iov = vectors};

    list_foreach (Piece, piece, &channel->output, link) {
        vectors[message.msg_iovlen++] = (struct iovec){(void *)piece->rest.data, piece->rest.size};
        if (message.msg_iovlen == VECTORS_PER_WRITE)
            break;
    }
    if (message.msg_iovlen == 0)
        return;

    ssize_t sent = sendmsg(channel->fd, &message, MSG_NOSIGNAL);
    if (sent >= 0)
        drop_sent(channel, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        channel->broken = true;
}

static bool is_throttled(const Channel *channel) {
    return channel->output_quota && channel->output_quota->used > channel->output_limit &&
           !list_is_empty(&channel->output);
}

static bool has_backlog(const Channel *channel) {
    return channel->unread.size >= FRAME_HEADER_SIZE;
}

static bool is_over(const Channel *channel) {
    return channel->broken ||
           (channel->input_ended && channel->answers_owed == 0 && list_is_empty(&channel->output));
}

/* Writes what it can, and asks for the wake-ups that the channel's state calls for. */
static void settle(Channel *channel) {
    if (channel->corked || channel->closing)
        return;

    write_some(channel);
    if (channel->finishing && list_is_empty(&channel->output))
        shutdown(channel->fd, SHUT_WR);

    /* A poll for urgent data alone still ends when the peer closes. */
    int events = UV_PRIORITIZED;
    if (!channel->input_ended && !is_throttled(channel) && !has_backlog(channel))
        events |= UV_READABLE;
    if (!list_is_empty(&channel->output))
        events |= UV_WRITABLE;
    if (events != channel->events)
        uv_poll_start(&channel->poll, events, on_poll);
    channel->events = events;

    /* The end is reported from the loop, never from within the owner's own call. */
    if (is_over(channel) || (has_backlog(channel) && !is_throttled(channel)))
        uv_idle_start(&channel->resume, on_resume);
    else
        uv_idle_stop(&channel->resume);
}

static void deliver(Channel *channel, const Arrival *arrival) {
    FrameHeader anonymous = arrival->header;

    anonymous.id = 0;
    frame_header_write(&anonymous, (uint8_t *)arrival->bytes.data);
    channel->hooks->receive(channel, arrival);
}

static void begin_partial(Channel *channel, const FrameHeader *header, Bytes start) {
    Blob *blob = blob_new(FRAME_HEADER_SIZE + (size_t)header->body_size);

    if (!blob) {
        channel->broken = true;
        return;
    }
    memcpy(blob->data, start.data, start.size);
    channel->partial = (Arrival){*header, blob_bytes(blob), blob};
    channel->filled = start.size;
}

static void take_frame(Channel *channel, Reader *input) {
    FrameHeader header;
    int error = frame_header_parse(&header, input->rest);
    size_t size = FRAME_HEADER_SIZE + (size_t)header.body_size;
    Bytes here = reader_bytes(input, MIN(size, input->rest.size));

    if (!channel->hooks->admit(channel, &header, error))
        channel->to_skip = size - here.size;
    else if (here.size < size)
        begin_partial(channel, &header, here);
    else
        deliver(channel, &(Arrival){header, here, NULL});
}

/* Delivers frames from `input`, and keeps what is left of it for the next wake-up. */
static void take_frames(Channel *channel, Bytes bytes) {
    Reader input = {.rest = bytes};
    Buffer left = {0};

    channel->to_skip -= reader_bytes(&input, MIN(channel->to_skip, bytes.size)).size;
    for (int i = 0; i < FRAMES_PER_WAKE_UP && input.rest.size >= FRAME_HEADER_SIZE; i++)
        if (!channel->closing && !channel->finishing)
            take_frame(channel, &input);

    if (input.rest.size > 0 && !channel->finishing)
        buffer_add(&left, input.rest);
    channel->broken |= left.failed;
    buffer_deinit(&channel->unread);
    channel->unread = left;
}

static size_t read_some(Channel *channel, uint8_t *space, size_t size) {
    ssize_t n = read(channel->fd, space, size);

    channel->reads++;
    if (n > 0 && !channel->finishing)
        channel->read_at_ms = uv_now(channel->poll.loop);
    if (n == 0)
        channel->input_ended = true;
    if (n < 0 && errno != EAGAIN && errno != EINTR)
        channel->broken = true;
    return (size_t)MAX(n, 0);
}

static void read_into_partial(Channel *channel) {
    Blob *blob = channel->partial.blob;

    channel->filled +=
        read_some(channel, blob->data + channel->filled, blob->size - channel->filled);
    if (channel->filled == blob->size) {
        Arrival arrival = TAKE(channel->partial, (Arrival){0});

        deliver(channel, &arrival);
        blob_unref(blob);
    }
}

static void read_into_shared(Channel *channel) {
    static uint8_t shared[READ_SIZE];
    size_t kept = channel->unread.size;

    if (kept > 0)
        memcpy(shared, channel->unread.data, kept);
    take_frames(channel, BYTES(shared, kept + read_some(channel, shared + kept, READ_SIZE - kept)));
}

static void wake_up(Channel *channel, bool readable) {
    channel->corked = true;
    if (has_backlog(channel) && !is_throttled(channel))
        take_frames(channel, buffer_bytes(&channel->unread));
    else if (readable && channel->partial.blob)
        read_into_partial(channel);
    else if (readable && !has_backlog(channel))
        read_into_shared(channel);
    channel->corked = false;

    settle(channel);
    if (!channel->closing && is_over(channel))
        channel->hooks->hang_up(channel);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    Channel *channel = poll->data;

    /* libuv reports a bare hang-up as every event that was asked for. */
    if (status < 0 || (events & UV_PRIORITIZED))
        channel->broken = true;
    wake_up(channel, events & UV_READABLE);
}

static void on_resume(uv_idle_t *resume) {
    wake_up(resume->data, false);
}

void channel_open(Channel *channel, uv_loop_t *loop, int fd, const ChannelHooks *hooks) {
    *channel = (Channel){.hooks = hooks, .fd = fd, .open_handles = 2};
    list_init(&channel->output);
    if (uv_poll_init(loop, &channel->poll, fd) < 0)
        out_of_memory(); /* the only way in which epoll refuses a new socket */
    uv_idle_init(loop, &channel->resume);
    channel->poll.data = channel->resume.data = channel;
    settle(channel);
}

static void on_handle_closed(uv_handle_t *handle) {
    Channel *channel = handle->data;

    if (--channel->open_handles > 0)
        return;

    list_foreach (Piece, piece, &channel->output, link)
        piece_free(piece);
    blob_unref(TAKE_PTR(channel->partial.blob));
    buffer_deinit(&channel->unread);
    channel->hooks->closed(channel);
}

void channel_close(Channel *channel) {
    if (channel->closing)
        return;

    channel->closing = true;
    write_some(channel);
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    uv_close((uv_handle_t *)&channel->resume, on_handle_closed);
    close(TAKE_FD(channel->fd));
}

void channel_finish(Channel *channel) {
    channel->finishing = true;
    blob_unref(TAKE_PTR(channel->partial.blob));
    settle(channel);
}

static bool can_send(const Channel *channel) {
    return !channel->closing && !channel->finishing;
}

void channel_send_bytes(Channel *channel, uint32_t id, Blob *owner, Bytes frame) {
    FrameHeader header;

    if (!can_send(channel))
        return;

    Piece *piece = queue_piece(channel, NULL, (Bytes){0});
    frame_header_parse(&header, frame);
    header.id = id;
    frame_header_write(&header, piece->header);
    piece->rest = BYTES(piece->header, FRAME_HEADER_SIZE);
    queue_piece(channel, owner, BYTES(frame.data + FRAME_HEADER_SIZE, header.body_size));
    settle(channel);
}

static void queue_copy(Channel *channel, Bytes bytes) {
    _cleanup_(blob_unrefp) Blob *copy = blob_copy(bytes);

    if (copy)
        queue_piece(channel, copy, blob_bytes(copy));
    else
        channel->broken = true;
}

int channel_send(Channel *channel, const Frame *frame, Blob *const *owners) {
    _cleanup_(buffer_deinit) Buffer prefix = {0};

    int r = frame_write_prefix(frame, &prefix);
    if (r < 0 || !can_send(channel))
        return r;

    queue_copy(channel, buffer_bytes(&prefix));
    for (size_t i = 0; i < frame->blobs.count && !channel->broken; i++) {
        if (owners && owners[i])
            queue_piece(channel, owners[i], frame->blobs.items[i]);
        else if (frame->blobs.items[i].size > 0)
            queue_copy(channel, frame->blobs.items[i]);
    }
    settle(channel);
    return 0;
}

void channel_owe(Channel *channel, int answers) {
    channel->answers_owed += answers;
    if (channel->input_ended)
        settle(channel);
}

uint64_t channel_stalled_ms(const Channel *channel) {
    bool unfinished = channel->partial.blob || channel->to_skip > 0 || channel->finishing ||
                      (channel->unread.size > 0 && !has_backlog(channel));

    return unfinished && !is_throttled(channel) ? uv_now(channel->poll.loop) - channel->read_at_ms
                                                : 0;
}

Blob *arrival_keep(const Arrival *arrival) {
    return arrival->blob ? blob_ref(arrival->blob) : blob_copy(arrival->bytes);
}
