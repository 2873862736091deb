#include "protocol/ptx_path.h"

/* How many more bytes a UTF-8 character has after this one. */
static unsigned bytes_to_come(uint8_t byte, unsigned before) {
    if (byte < 0xC0)
        return byte >= 0x80 && before > 0 ? before - 1 : 0;
    return 1U + (byte >= 0xE0) + (byte >= 0xF0);
}

const char *ptx_path_unescape(Bytes escaped, Arena *arena) {
    char *path = arena_copy(arena, escaped), *out = path;
    unsigned to_come = 0;

    if (!path)
        return NULL;
    for (const char *at = path; *at; at++, out++) {
        /* ptxas takes a backslash in a file's own name for the end of its folder. */
        if ((*at == '\\' || (*at == '/' && to_come > 0)) && strspn(at + 1, "01234567") >= 3) {
            *out = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            at += *at == '\\' && at[1];
            *out = *at;
        }
        to_come = bytes_to_come((uint8_t)*out, to_come);
    }
    *out = '\0';
    return path;
}
