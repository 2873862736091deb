#include "cache/remote/action_result.h"

enum { WIRE_VARINT = 0, WIRE_U64 = 1, WIRE_BYTES = 2, WIRE_U32 = 5 };

#define STDOUT_RAW_TAG (5 << 3 | WIRE_BYTES)

static void add_varint(Buffer *buffer, uint64_t value) {
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);

        buffer_add_byte(buffer, byte);
        value >>= 7;
    } while (value > 0);
}

static uint64_t read_varint(Reader *reader) {
    uint64_t value = 0;

    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_u8(reader);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte <= 0x7f)
            return value;
    }
    reader->failed = true;
    return 0;
}

/* Only a field of bytes has a value that matters here. */
static Bytes read_value(Reader *reader, uint64_t tag) {
    switch (tag & 7) {
    case WIRE_VARINT:
        read_varint(reader);
        return (Bytes){0};
    case WIRE_U64:
        return reader_bytes(reader, sizeof(uint64_t));
    case WIRE_BYTES:
        return reader_bytes(reader, read_varint(reader));
    case WIRE_U32:
        return reader_bytes(reader, sizeof(uint32_t));
    default:
        reader->failed = true;
        return (Bytes){0};
    }
}

void action_result_wrap(Buffer *message, Bytes entry) {
    add_varint(message, STDOUT_RAW_TAG);
    add_varint(message, entry.size);
    buffer_add(message, entry);
}

bool action_result_unwrap(Bytes message, Bytes *entry) {
    Reader reader = {.rest = message};

    *entry = (Bytes){0};
    while (reader.rest.size > 0 && !reader.failed) {
        uint64_t tag = read_varint(&reader);
        Bytes value = read_value(&reader, tag);

        if (tag == STDOUT_RAW_TAG)
            *entry = value;
    }
    return !reader.failed && entry->size > 0;
}
