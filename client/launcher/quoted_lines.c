#include "client/launcher/quoted_lines.h"

#define DIGITS "0123456789"
/* Each costs a read of the file. */
#define MOST_LINES 64

/* The number in `  12 | text` or in `file:12:3: warning`, or NULL. */
static const char *line_number_in(const char *line, Arena *arena) {
    const char *number = line + strspn(line, " ");
    size_t length = strspn(number, DIGITS);

    if (length > 0 && startswith(number + length, " |"))
        return arena_copy(arena, BYTES(number, length));
    for (const char *colon = strchr(line, ':'); colon; colon = strchr(colon + 1, ':'))
        if (strspn(colon + 1, DIGITS) > 0)
            return arena_copy(arena, BYTES(colon + 1, strspn(colon + 1, DIGITS)));
    return NULL;
}

static Strings line_numbers_in(Bytes messages, Arena *arena) {
    Strings numbers = {0};
    Bytes line;

    while (numbers.count <= MOST_LINES && bytes_next_line(&messages, &line)) {
        const char *number = line_number_in(arena_copy(arena, line), arena);

        if (number && !strings_contain(&numbers, number))
            *array_push(arena, &numbers) = number;
    }
    return numbers;
}

void depend_on_quoted_lines(Dependencies *dependencies, Bytes messages) {
    Arena *arena = &dependencies->session->arena;
    Strings numbers = line_numbers_in(messages, arena);

    /* Without numbers in the margin, there is no telling how many lines a quote has. */
    if (numbers.count > MOST_LINES || !bytes_contain(messages, " | "))
        return;

    __auto_type all = TAKE(dependencies->list, (__typeof__(dependencies->list)){0});
    array_foreach (dependency, &all) {
        const char *path = dependency->is_stream ? dependency_path(dependency, arena) : NULL;

        if (path && bytes_contain(messages, arena_printf(arena, "%s:", path)) &&
            file_stamp_equal(file_stamp(path), dependency->stamp))
            array_foreach (number, &numbers)
                dependencies_add_fact(dependencies, FACT_LINE,
                                      arena_printf(arena, "%s:%s", path, *number));
        else
            *array_push(arena, &dependencies->list) = *dependency;
    }
}
