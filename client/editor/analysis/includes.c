#include "client/editor/analysis/includes.h"

#include <ctype.h>

#include "client/editor/analysis/option.h"
#include "protocol/paths.h"

static Strings include_folders(Strings command, const char *directory, Arena *arena) {
    Strings folders = {0};

    for (OptionCursor at = option_cursor(command); option_next(&at);) {
        const char *folder = option_value(&at, "--include-path")
                                 ?: option_joined_value(&at, "-I")
                                 ?: option_joined_value(&at, "-iquote");

        if (folder)
            *array_push(arena, &folders) = path_from(directory, folder, arena);
    }
    return folders;
}

/* NULL unless the line is an #include of a name. */
static const char *included_name(Bytes line, Arena *arena) {
    line = without_indentation(line);
    if (!bytes_start_with(line, "#") || !bytes_contain(line, "include"))
        return NULL;

    char *name = strpbrk(arena_copy(arena, line), "\"<");
    if (!name)
        return NULL;
    name[1 + strcspn(name + 1, "\">")] = '\0';
    return name + 1;
}

static const char *resolve(const char *name, const char *includer, Strings folders, Arena *arena) {
    const char *path = path_from(path_parent(includer, arena), name, arena);

    for (size_t i = 0; access(path, F_OK) < 0; i++) {
        if (i == folders.count)
            return NULL;
        path = path_from(folders.items[i], name, arena);
    }
    return canonical_path(path, arena);
}

bool source_includes(const char *source, const char *header, Strings command, const char *directory,
                     Sources *sources) {
    _cleanup_(arena_deinit) Arena arena = {.exhausted = sources->arena->exhausted};
    Strings folders = include_folders(command, directory, &arena), reached = {0};

    *array_push(&arena, &reached) = source;
    for (size_t i = 0; i < reached.count; i++) {
        Bytes text = sources_text(sources, reached.items[i]), line;

        while (bytes_next_line(&text, &line)) {
            const char *name = included_name(line, &arena);
            const char *path = name ? resolve(name, reached.items[i], folders, &arena) : NULL;

            if (path && streq(path, header))
                return true;
            if (path && !strings_contain(&reached, path))
                *array_push(&arena, &reached) = path;
        }
    }
    return false;
}

/* Cuts the next path off a rule, which may go on over several lines. False at the rule's end. */
static bool next_prerequisite(const char **rest, Buffer *path) {
    const char *at = *rest;

    buffer_truncate(path, 0);
    while (isblank((unsigned char)*at) || startswith(at, "\\\n"))
        at += *at == '\\' ? 2 : 1;
    for (; *at && !isspace((unsigned char)*at); at++) {
        at += startswith(at, "\\ ") || startswith(at, "\\#") || startswith(at, "$$");
        buffer_add_byte(path, *at);
    }
    *rest = at;
    return path->size > 0;
}

void depfile_read(Bytes depfile, Strings *paths, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer path = {0};
    const char *rest = strstr(arena_copy(arena, depfile), ": ");

    if (!rest)
        return;
    for (rest++; next_prerequisite(&rest, &path);)
        *array_push(arena, paths) = canonical_path(buffer_string(&path), arena);
}
