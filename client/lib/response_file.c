#include "client/lib/response_file.h"

#include <ctype.h>

#include "protocol/base/io.h"

#define MAX_RESPONSE_FILE_MIB 16

/* What follows a backslash that ends its line, or NULL. */
static char *after_continuation(char *at) {
    return (char *)(startswith(at, "\\\n") ?: startswith(at, "\\\r\n"));
}

/* Unquotes the word at `*cursor` in place, and moves on. False if a quote stays open. */
static bool cut_word(char **cursor) {
    char *from = *cursor, *to = from, quote = 0;

    while (*from && (quote || !isspace((unsigned char)*from))) {
        if (quote != '\'' && after_continuation(from)) {
            from = after_continuation(from);
        } else if (*from == '\\' && from[1] &&
                   (!quote || (quote == '"' && strchr("\"\\$`", from[1])))) {
            *to++ = from[1];
            from += 2;
        } else if (*from == quote) {
            quote = 0;
            from++;
        } else if (!quote && (*from == '"' || *from == '\'')) {
            quote = *from++;
        } else {
            *to++ = *from++;
        }
    }

    *cursor = from + (*from != '\0');
    *to = '\0';
    return !quote;
}

const char *response_file_split(Bytes text, Strings *words, Arena *arena) {
    char *at = arena_copy(arena, text);

    if (strlen(at) < text.size)
        return "it has NUL bytes; save it as UTF-8 text";

    while (*at) {
        if (isspace((unsigned char)*at) || after_continuation(at)) {
            at = after_continuation(at) ?: at + 1;
            continue;
        }
        *array_push(arena, words) = at;
        if (!cut_word(&at))
            return "a quote is not closed";
    }
    return NULL;
}

const char *response_file_read(const char *path, Strings *words, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer file = {0};

    int r = read_file(path, MAX_RESPONSE_FILE_MIB * MIB, &file);
    if (r == -EFBIG)
        return arena_printf(arena, "a response file is limited to %d MiB", MAX_RESPONSE_FILE_MIB);
    return r < 0 ? strerror(-r)
                 : response_file_split(bytes_without_bom(buffer_bytes(&file)), words, arena);
}
