#include "daemon/config/ini_file.h"

#include <ctype.h>
#include <ini.h>

#include "daemon/util/log.h"
#include "protocol/base/io.h"

#define LONGEST_LINE 65536
#define LARGEST_FILE (16 * MIB)
#define COMMENT_MARKS "#;"

typedef struct IniReader {
    Arena arena;
    IniHandler *handle;
    void *context;
    const char *problem;
} IniReader;

/* The last four are what pasting from a web page brings. */
static const char *const replacements[][2] = {
    {"\r\n", "\n"}, {"\r", "\n"},     {"\u00a0", " "},
    {"\u200b", ""}, {"\u201c", "\""}, {"\u201d", "\""},
};

static void add_plainly(Buffer *plain, const char *text) {
    while (*text) {
        size_t i = 0;

        while (i < ARRAY_SIZE(replacements) && !startswith(text, replacements[i][0]))
            i++;
        buffer_add(plain, i < ARRAY_SIZE(replacements) ? bytes_of_string(replacements[i][1])
                                                       : BYTES(text, 1));
        text += i < ARRAY_SIZE(replacements) ? strlen(replacements[i][0]) : 1;
    }
}

static char *trimmed(const char *text, size_t size, Arena *arena) {
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    while (size > 0 && isspace((unsigned char)*text))
        text++, size--;
    return arena_copy(arena, BYTES(text, size));
}

const char *ini_canonical_name(const char *name, Arena *arena) {
    char *canonical = trimmed(name, strlen(name), arena);

    for (char *letter = canonical; *letter; letter++)
        *letter = strchr("- ", *letter) ? '_' : (char)tolower((unsigned char)*letter);
    return canonical;
}

/* Without its comment, and without quotes that enclose all of it. NULL if they are left open. */
static const char *bare_value(const char *value, Arena *arena) {
    const char *end = value;

    if (*value == '"' || *value == '\'') {
        end = strchr(value + 1, *value);
        if (!end)
            return NULL;
        if (strchr(COMMENT_MARKS, end[1 + strspn(end + 1, " \t")]))
            return arena_copy(arena, BYTES(value + 1, (size_t)(end - value - 1)));
    }
    while (*end &&
           !(strchr(COMMENT_MARKS, *end) && (end == value || isspace((unsigned char)end[-1]))))
        end++;
    return trimmed(value, (size_t)(end - value), arena);
}

static int on_key(void *context, const char *section, const char *key, const char *value) {
    IniReader *reader = context;
    const char *bare = bare_value(value, &reader->arena);
    const char *problem =
        bare ? reader->handle(reader->context, ini_canonical_name(section, &reader->arena), key,
                              bare)
             : "has no closing quote";

    if (problem)
        reader->problem = arena_printf(&reader->arena, "%s %s", key, problem);
    return problem == NULL;
}

int ini_file_read(const char *path, IniHandler *handle, void *context, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer file = {0}, text = {0};
    IniReader reader = {MUST_ARENA, handle, context};

    int r = read_file(path, LARGEST_FILE, &file);
    if (r < 0) {
        buffer_printf(problem, "cannot read %s: %s", path, strerror(-r));
        return r;
    }
    if (strlen(buffer_string(&file)) < file.size) {
        buffer_printf(problem, "%s has NUL bytes, as UTF-16 has: save it as UTF-8", path);
        return -EINVAL;
    }
    add_plainly(&text, buffer_string(&file));
    if (text.failed)
        out_of_memory();

    ini_allow_multiline = ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_max_line = LONGEST_LINE;

    int line = ini_parse_string(buffer_string(&text), on_key, &reader);
    if (line != 0)
        buffer_printf(problem, "%s:%d: %s", path, line,
                      reader.problem ?: "expected [section] or key = value");
    arena_deinit(&reader.arena);
    return line != 0 ? -EINVAL : 0;
}
