#include "protocol/base/bytes.h"

#include <endian.h>
#include <iconv.h>
#include <stdio.h>

bool bytes_equal(Bytes a, Bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

int bytes_compare(Bytes a, Bytes b) {
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

bool bytes_start_with(Bytes bytes, const char *prefix) {
    Bytes wanted = bytes_of_string(prefix);

    return bytes_equal(BYTES(bytes.data, MIN(bytes.size, wanted.size)), wanted);
}

bool bytes_contain(Bytes bytes, const char *needle) {
    return bytes.size > 0 && memmem(bytes.data, bytes.size, needle, strlen(needle));
}

Bytes bytes_without_bom(Bytes text) {
    return bytes_start_with(text, "\xef\xbb\xbf") ? BYTES(text.data + 3, text.size - 3) : text;
}

size_t bytes_offset_past(Bytes bytes, size_t from, const char *needle) {
    const uint8_t *found = memmem(bytes.data + from, bytes.size - from, needle, strlen(needle));

    return found ? (size_t)(found - bytes.data) + strlen(needle) : bytes.size;
}

bool bytes_next_line(Bytes *rest, Bytes *line) {
    if (rest->size == 0)
        return false;

    const uint8_t *newline = memchr(rest->data, '\n', rest->size);
    *line = BYTES(rest->data, newline ? (size_t)(newline - rest->data) : rest->size);

    size_t used = line->size + (newline != NULL);
    *rest = BYTES(rest->data + used, rest->size - used);
    return true;
}

void bytes_to_hex(Bytes bytes, char *hex) {
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < bytes.size; i++) {
        *hex++ = digits[bytes.data[i] >> 4];
        *hex++ = digits[bytes.data[i] & 15];
    }
    *hex = '\0';
}

void buffer_deinit(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

static bool buffer_make_room(Buffer *buffer, size_t size) {
    if (size < buffer->capacity - buffer->size)
        return true;
    if (size > SIZE_MAX / 4)
        return false;

    size_t capacity = MAX(buffer->size + size + 1, MAX(2 * buffer->capacity, 256));
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;

    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

uint8_t *buffer_extend(Buffer *buffer, size_t size) {
    if (buffer->failed || !buffer_make_room(buffer, size)) {
        buffer->failed = true;
        return NULL;
    }

    uint8_t *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_truncate(Buffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_add(Buffer *buffer, Bytes bytes) {
    uint8_t *added = buffer_extend(buffer, bytes.size);

    if (added && bytes.size > 0)
        memcpy(added, bytes.data, bytes.size);
}

void buffer_add_string(Buffer *buffer, const char *text) {
    buffer_add(buffer, bytes_of_string(text));
}

void buffer_add_u32(Buffer *buffer, uint32_t value) {
    value = htole32(value);
    buffer_add(buffer, BYTES(&value, sizeof value));
}

void buffer_add_u64(Buffer *buffer, uint64_t value) {
    value = htole64(value);
    buffer_add(buffer, BYTES(&value, sizeof value));
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) {
    char small[256];
    va_list again;

    /* Most text is short, and is then formatted only once. */
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, again);
    va_end(again);

    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof small) {
        buffer_add(buffer, BYTES(small, (size_t)length));
    } else {
        char *added = (char *)buffer_extend(buffer, (size_t)length);
        if (added)
            (void)vsnprintf(added, (size_t)length + 1, format, arguments);
    }
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_add_escaped(Buffer *buffer, Bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];

        if (byte == '\\' || byte == '"')
            buffer_printf(buffer, "\\%c", byte);
        else if (byte < ' ' || byte > '~')
            buffer_printf(buffer, "\\x%02x", byte);
        else
            buffer_add_byte(buffer, byte);
    }
}

void buffer_add_utf8(Buffer *buffer, Bytes text) {
    char *start = (char *)buffer_extend(buffer, text.size);
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-8");

    if ((intptr_t)converter == -1) {
        buffer->failed = true;
        return;
    }

    char *in = (char *)text.data, *out = start;
    size_t room = text.size;
    for (size_t left = text.size; start && left > 0;) {
        size_t run = strnlen(in, left), unread = run;
        char *next = in + MIN(run + 1, left);

        iconv(converter, &in, &unread, &out, &room);
        left -= MIN(run + 1, left);
        in = next;
    }
    iconv_close(converter);
    if (start)
        buffer_truncate(buffer, buffer->size - room);
}

Bytes reader_bytes(Reader *reader, size_t size) {
    if (reader->failed || size > reader->rest.size) {
        reader->failed = true;
        return (Bytes){0};
    }

    Bytes bytes = BYTES(reader->rest.data, size);
    if (size > 0)
        reader->rest = BYTES(bytes.data + size, reader->rest.size - size);
    return bytes;
}

static uint64_t reader_integer(Reader *reader, size_t size) {
    Bytes bytes = reader_bytes(reader, size);
    uint64_t value = 0;

    if (bytes.size > 0)
        memcpy(&value, bytes.data, bytes.size);
    return le64toh(value);
}

uint8_t reader_u8(Reader *reader) {
    return (uint8_t)reader_integer(reader, 1);
}

uint16_t reader_u16(Reader *reader) {
    return (uint16_t)reader_integer(reader, 2);
}

uint32_t reader_u32(Reader *reader) {
    return (uint32_t)reader_integer(reader, 4);
}

uint64_t reader_u64(Reader *reader) {
    return reader_integer(reader, 8);
}
