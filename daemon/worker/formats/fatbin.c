#include "daemon/worker/formats/fatbin.h"

#define FATBIN_MAGIC 0xba55ed50
#define COMMON_HEADER_SIZE 16

/* Both kinds of header give their own size, then the size of what follows them. */
static Bytes read_payload(Reader *reader, uint32_t header_size) {
    uint64_t size = reader_u64(reader);

    reader->failed |= header_size < COMMON_HEADER_SIZE;
    reader_bytes(reader, header_size - COMMON_HEADER_SIZE);
    return reader_bytes(reader, size);
}

Reader fatbin_images(Bytes fatbin) {
    Reader file = {.rest = fatbin};
    bool is_fatbin = reader_u32(&file) == FATBIN_MAGIC;

    reader_u16(&file);
    Bytes images = read_payload(&file, reader_u16(&file));
    return (Reader){.rest = images, .failed = !is_fatbin || file.failed};
}

bool fatbin_next_image(Reader *images, Bytes *payload) {
    if (images->failed || !images->rest.size)
        return false;
    reader_u32(images);
    *payload = read_payload(images, reader_u32(images));
    return !images->failed;
}

bool fatbin_is_whole(Bytes fatbin, size_t image_count) {
    Reader images = fatbin_images(fatbin);
    size_t count = 0;

    for (Bytes payload; fatbin_next_image(&images, &payload);)
        count += payload.size > 0;
    return !images.failed && count == image_count;
}
