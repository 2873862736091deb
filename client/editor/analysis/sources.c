#include "client/editor/analysis/sources.h"

#include <ctype.h>

#include "protocol/base/io.h"
#include "protocol/paths.h"

const char *canonical_path(const char *path, Arena *arena) {
    char real[PATH_MAX];

    if (realpath(path, real))
        return arena_strdup(arena, real);
    path = path_make_absolute(path, arena) ?: path;
    return realpath(path_parent(path, arena), real)
               ? arena_printf(arena, "%s/%s", streq(real, "/") ? "" : real, basename(path))
               : arena_strdup(arena, path);
}

Bytes sources_text(Sources *sources, const char *path) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    struct stat status;

    array_foreach (source, &sources->known)
        if (streq(source->path, path))
            return source->text;

    /* A #line directive can name anything, and reading a pipe might never end. */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        read_file(path, LARGEST_SOURCE, &file) < 0)
        buffer_truncate(&file, 0);

    Bytes text =
        bytes_without_bom(BYTES(arena_copy(sources->arena, buffer_bytes(&file)), file.size));
    *array_push(sources->arena, &sources->known) =
        (Source){arena_strdup(sources->arena, path), text};
    return text;
}

Bytes sources_line(Sources *sources, const char *path, uint64_t number) {
    Bytes rest = sources_text(sources, path), line = bytes_of_string("");

    for (; number > 0; number--)
        if (!bytes_next_line(&rest, &line))
            return bytes_of_string("");
    line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
    return line;
}

Bytes without_indentation(Bytes line) {
    while (line.size > 0 && isblank(line.data[0]))
        line = BYTES(line.data + 1, line.size - 1);
    return line;
}

const char *path_from(const char *folder, const char *path, Arena *arena) {
    return path[0] == '/' ? arena_strdup(arena, path) : arena_printf(arena, "%s/%s", folder, path);
}
