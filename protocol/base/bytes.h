#pragma once

/*
 * Bytes borrows memory, Buffer builds it, and Reader takes it apart. Buffer and Reader keep their
 * first failure, so a run of calls needs one check at its end. Integers are little-endian.
 */

#include <stdarg.h>

#include "protocol/base/base.h"

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

#define BYTES(pointer, length) ((Bytes){(const uint8_t *)(pointer), (length)})

static inline Bytes bytes_of_string(const char *text) {
    return BYTES(text, strlen(text));
}

bool bytes_equal(Bytes a, Bytes b);
/* An order for sorting: by size, and then by content. */
int bytes_compare(Bytes a, Bytes b);
bool bytes_start_with(Bytes bytes, const char *prefix);
bool bytes_contain(Bytes bytes, const char *needle);
/* Without the byte order mark that some editors put before UTF-8. */
Bytes bytes_without_bom(Bytes text);
/* The offset just past the first `needle` from `from` on, or the end. */
size_t bytes_offset_past(Bytes bytes, size_t from, const char *needle);
/* Cuts the next line off `rest`, without its newline. False at the end. */
bool bytes_next_line(Bytes *rest, Bytes *line);
/* Writes two digits a byte and a NUL. */
void bytes_to_hex(Bytes bytes, char *hex);

/* Zero is empty. Once anything was added, a NUL follows the data. */
typedef struct Buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} Buffer;

void buffer_deinit(Buffer *buffer);
/* Grows by `size` unset bytes and returns them, or NULL. */
uint8_t *buffer_extend(Buffer *buffer, size_t size);
void buffer_truncate(Buffer *buffer, size_t size);
void buffer_add(Buffer *buffer, Bytes bytes);
void buffer_add_string(Buffer *buffer, const char *text);
void buffer_add_u32(Buffer *buffer, uint32_t value);
void buffer_add_u64(Buffer *buffer, uint64_t value);
_printf_(2, 3) void buffer_printf(Buffer *buffer, const char *format, ...);
_printf_(2, 0) void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments);
/* Adds text with all but printable ASCII as \xNN, and \ and " escaped: for logs and terminals. */
void buffer_add_escaped(Buffer *buffer, Bytes text);
/* Adds text without its NULs and what is not UTF-8: for JSON. */
void buffer_add_utf8(Buffer *buffer, Bytes text);

static inline void buffer_add_byte(Buffer *buffer, uint8_t byte) {
    if (buffer->failed || buffer->capacity - buffer->size < 2)
        return buffer_add(buffer, BYTES(&byte, 1));

    uint8_t *end = buffer->data + buffer->size++;
    end[0] = byte;
    end[1] = '\0';
}

static inline Bytes buffer_bytes(const Buffer *buffer) {
    return BYTES(buffer->data, buffer->size);
}

static inline const char *buffer_string(const Buffer *buffer) {
    return buffer->data ? (const char *)buffer->data : "";
}

/* Past the end, reads give zeros or no bytes and set `failed`. */
typedef struct Reader {
    Bytes rest;
    bool failed;
} Reader;

Bytes reader_bytes(Reader *reader, size_t size);
uint8_t reader_u8(Reader *reader);
uint16_t reader_u16(Reader *reader);
uint32_t reader_u32(Reader *reader);
uint64_t reader_u64(Reader *reader);
