#include "cache/remote/text_file.h"

#include <ctype.h>

#include "protocol/base/io.h"

Bytes text_trim(Bytes text) {
    while (text.size > 0 && isspace(text.data[0]))
        text = BYTES(text.data + 1, text.size - 1);
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

int text_file_read(const char *path, const char *what, Buffer *storage, Bytes *text,
                   Buffer *problem) {
    int r = read_file(path, MIB, storage);

    if (r < 0) {
        buffer_printf(problem, "cannot read the %s %s: %s", what, path, strerror(-r));
        return r;
    }
    *text = text_trim(bytes_without_bom(buffer_bytes(storage)));
    if (text->size > 0)
        return 0;
    buffer_printf(problem, "the %s %s is empty", what, path);
    return -ENODATA;
}
