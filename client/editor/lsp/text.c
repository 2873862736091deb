#include "client/editor/lsp/text.h"

#include <ctype.h>

#include "client/editor/analysis/sources.h"

const char *uri_to_path(const char *uri, Arena *arena) {
    const char *at = startswith(uri, "file://localhost") ?: startswith(uri, "file://") ?: startswith(uri, "file:");

    if (!at || *at != '/')
        return NULL;

    char *path = arena_strdup(arena, at), *out = path;
    for (; *at; at++, out++) {
        *out = *at;
        if (*at != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            continue;
        *out = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
        at += 2;
        if (!*out)
            return NULL;
    }
    *out = '\0';
    return path;
}

const char *path_to_uri(const char *path, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer uri = {0};

    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_printf(&uri, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return arena_printf(arena, "file://%s", buffer_string(&uri));
}

/* Those of the character that starts with this byte. */
static size_t code_units(uint8_t byte) {
    if ((byte & 0xC0) == 0x80)
        return 0;
    return byte >= 0xF0 ? 2 : 1;
}

cJSON *position_in_line(uint64_t number, Bytes line, size_t offset) {
    cJSON *position = cJSON_CreateObject();
    size_t units = 0;

    for (size_t i = 0; i < MIN(offset, line.size); i++)
        units += code_units(line.data[i]);
    cJSON_AddNumberToObject(position, "line", (double)(number - 1));
    cJSON_AddNumberToObject(position, "character", (double)units);
    return position;
}

cJSON *range_in_line(uint64_t number, Bytes line, size_t start, size_t end) {
    cJSON *range = cJSON_CreateObject();

    cJSON_AddItemToObject(range, "start", position_in_line(number, line, start));
    cJSON_AddItemToObject(range, "end", position_in_line(number, line, end));
    return range;
}

cJSON *range_of_line(uint64_t number, Bytes line) {
    return range_in_line(number, line, line.size - without_indentation(line).size, line.size);
}

static bool is_count(const cJSON *number) {
    return cJSON_IsNumber(number) && number->valuedouble >= 0 && number->valuedouble <= UINT32_MAX;
}

uint64_t position_line(const cJSON *position) {
    if (!is_count(json_at(position, "line")) || !is_count(json_at(position, "character")))
        return 0;
    return (uint64_t)json_number(position, "line") + 1;
}

/* A position past the end of its line, or of the text, means that end. */
static size_t offset_of(Bytes text, const cJSON *position) {
    size_t offset = 0, wanted = (size_t)json_number(position, "character");

    for (uint64_t line = position_line(position); line > 1 && offset < text.size; line--)
        offset = bytes_offset_past(text, offset, "\n");
    for (size_t units = 0; offset < text.size; units += code_units(text.data[offset++]))
        if (text.data[offset] == '\n' || text.data[offset] == '\r' ||
            (units >= wanted && code_units(text.data[offset]) > 0))
            break;
    return offset;
}

bool text_change(Buffer *text, const cJSON *change) {
    const char *inserted = cJSON_GetStringValue(json_at(change, "text"));
    const cJSON *from = json_at(change, "range.start"), *to = json_at(change, "range.end");
    Bytes old = BYTES(buffer_string(text), text->size);
    size_t start = 0, end = old.size;
    Buffer changed = {0};

    if (cJSON_IsObject(json_at(change, "range"))) {
        if (!position_line(from) || !position_line(to))
            return false;
        start = offset_of(old, from);
        end = offset_of(old, to);
    }
    if (!inserted || start > end)
        return false;

    buffer_add(&changed, BYTES(old.data, start));
    buffer_add_string(&changed, inserted);
    buffer_add(&changed, BYTES(old.data + end, old.size - end));
    if (changed.failed)
        die_of_memory();
    buffer_deinit(text);
    *text = changed;
    return true;
}
