#include "protocol/frame.h"

#include <endian.h>

#include "protocol/base/io.h"

#define FRAME_MAGIC "NVMD"

int frame_header_parse(FrameHeader *header, Bytes bytes) {
    Reader reader = {.rest = bytes};
    bool has_magic = bytes_start_with(reader_bytes(&reader, 4), FRAME_MAGIC);

    header->version = reader_u16(&reader);
    header->type = reader_u16(&reader);
    header->id = reader_u32(&reader);
    header->meta_size = reader_u32(&reader);
    header->blob_count = reader_u32(&reader);
    header->body_size = reader_u32(&reader);

    if (reader.failed || !has_magic) {
        header->id = 0;
        return -EBADMSG;
    }
    if (header->version != FRAME_VERSION)
        return -EPROTONOSUPPORT;
    if (header->body_size > FRAME_MAX_BODY || header->meta_size > FRAME_MAX_META ||
        header->blob_count > FRAME_MAX_BLOBS)
        return -EMSGSIZE;
    return 4 * header->blob_count + header->meta_size > header->body_size ? -EBADMSG : 0;
}

void frame_header_write(const FrameHeader *header, uint8_t bytes[FRAME_HEADER_SIZE]) {
    const uint32_t words[] = {
        htole32(header->version | (uint32_t)header->type << 16),
        htole32(header->id),
        htole32(header->meta_size),
        htole32(header->blob_count),
        htole32(header->body_size),
    };

    memcpy(mempcpy(bytes, FRAME_MAGIC, 4), words, sizeof words);
}

int frame_parse_body(Frame *frame, const FrameHeader *header, Bytes body, Arena *arena) {
    Reader reader = {.rest = body};
    Reader sizes = {.rest = reader_bytes(&reader, 4 * (size_t)header->blob_count)};

    *frame = (Frame){.type = header->type, .id = header->id};
    frame->meta = reader_bytes(&reader, header->meta_size);
    if (reader.failed)
        return -EBADMSG;

    frame->blobs.items = arena_new(arena, Bytes, header->blob_count);
    if (!frame->blobs.items)
        return -ENOMEM;
    while (frame->blobs.count < header->blob_count)
        frame->blobs.items[frame->blobs.count++] = reader_bytes(&reader, reader_u32(&sizes));
    return reader.failed || reader.rest.size > 0 ? -EBADMSG : 0;
}

int frame_parse(Frame *frame, Bytes *bytes, Arena *arena) {
    Reader reader = {.rest = *bytes};
    FrameHeader header;

    int r = frame_header_parse(&header, reader_bytes(&reader, FRAME_HEADER_SIZE));
    if (r < 0)
        return r;

    Bytes body = reader_bytes(&reader, header.body_size);
    if (reader.failed)
        return -EBADMSG;

    *bytes = reader.rest;
    return frame_parse_body(frame, &header, body, arena);
}

int frame_write_prefix(const Frame *frame, Buffer *buffer) {
    size_t body_size = 4 * frame->blobs.count + frame->meta.size;

    array_foreach (blob, &frame->blobs)
        body_size += blob->size;
    if (body_size > FRAME_MAX_BODY || frame->meta.size > FRAME_MAX_META ||
        frame->blobs.count > FRAME_MAX_BLOBS)
        return -EMSGSIZE;

    uint8_t header[FRAME_HEADER_SIZE];
    frame_header_write(&(FrameHeader){FRAME_VERSION, frame->type, frame->id,
                                      (uint32_t)frame->meta.size, (uint32_t)frame->blobs.count,
                                      (uint32_t)body_size},
                       header);
    buffer_add(buffer, BYTES(header, sizeof header));
    array_foreach (blob, &frame->blobs)
        buffer_add_u32(buffer, (uint32_t)blob->size);
    buffer_add(buffer, frame->meta);
    return buffer->failed ? -ENOMEM : 0;
}

int frame_write(const Frame *frame, Buffer *buffer) {
    int r = frame_write_prefix(frame, buffer);
    if (r < 0)
        return r;

    array_foreach (blob, &frame->blobs)
        buffer_add(buffer, *blob);
    return buffer->failed ? -ENOMEM : 0;
}

int frame_send(int fd, const Frame *frame) {
    _cleanup_(buffer_deinit) Buffer prefix = {0};
    _cleanup_free_ struct iovec *vectors = calloc(1 + frame->blobs.count, sizeof *vectors);

    int r = vectors ? frame_write_prefix(frame, &prefix) : -ENOMEM;
    if (r < 0)
        return r;

    size_t count = 0;
    vectors[count++] = (struct iovec){prefix.data, prefix.size};
    array_foreach (blob, &frame->blobs)
        vectors[count++] = (struct iovec){(void *)blob->data, blob->size};
    return send_all(fd, vectors, count);
}

int frame_receive(int fd, Frame *frame, Arena *arena) {
    uint8_t bytes[FRAME_HEADER_SIZE];
    FrameHeader header;

    int r = read_exactly(fd, bytes, sizeof bytes);
    if (r >= 0)
        r = frame_header_parse(&header, BYTES(bytes, sizeof bytes));
    if (r < 0)
        return r;

    uint8_t *body = arena_alloc(arena, (size_t)header.body_size + 1);
    r = body ? read_exactly(fd, body, header.body_size) : -ENOMEM;
    return r < 0 ? r : frame_parse_body(frame, &header, BYTES(body, header.body_size), arena);
}
