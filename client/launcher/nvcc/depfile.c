#include "client/launcher/nvcc/depfile.h"

#include <search.h>

typedef struct Headers {
    Strings in_order;
    void *seen; /* a tree */
} Headers;

static const char *object_name(const char *source, Arena *arena) {
    const char *name = basename(source), *dot = strrchr(name, '.');

    return arena_printf(arena, "%.*s.o", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}

/* Without -o, the target is an object whatever is made. */
DepfileRule depfile_rule(const NvccArguments *arguments, const char *source, const char *output,
                         Arena *arena) {
    const char *target = arguments->depfile_target
                             ?: arguments->names_output ? output
                                                        : object_name(source, arena);

    if (arguments->output_folder)
        target = arena_printf(arena, "%s/%s", arguments->output_folder, target);
    return (DepfileRule){target, source, arguments->depfile_without_system,
                         arguments->depfile_with_phony_targets};
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

static void keep_name(void *name) {
    (void)name;
}

/* nvcc takes each # 1 "NAME" FLAGS, even a #line's. The flag 3 marks a system header. */
static void add_header(Headers *headers, const DepfileRule *rule, Bytes line, Arena *arena) {
    const uint8_t *open = memchr(line.data, '"', line.size);
    const uint8_t *close = memrchr(line.data, '"', line.size);

    if (open == close || open[1] == '<')
        return;

    Bytes flags = BYTES(close, (size_t)(line.data + line.size - close));
    /* Under -g, one names the working directory. */
    if (close[-1] == '/' || (rule->without_system && bytes_contain(flags, " 3")))
        return;

    const char *name = arena_copy(arena, BYTES(open + 1, (size_t)(close - open - 1)));
    const char **found = tsearch(name, &headers->seen, compare_names);
    if (!found)
        arena->exhausted();
    else if (*found == name && !streq(name, rule->source))
        *array_push(arena, &headers->in_order) = name;
}

static void add_name(Buffer *text, const char *before, const char *name, const char *after) {
    buffer_add_string(text, before);
    for (; *name; name++)
        buffer_printf(text, "%s%c", *name == ' ' ? "\\" : "", *name);
    buffer_add_string(text, after);
}

int depfile_write(Session *session, const DepfileRule *rule, BytesList preprocessed, Bytes *text) {
    Headers headers = {0};
    Buffer buffer = {0};
    Bytes line;

    array_foreach (file, &preprocessed)
        for (Bytes rest = *file; bytes_next_line(&rest, &line);)
            if (bytes_start_with(line, "# 1 \""))
                add_header(&headers, rule, line, &session->arena);
    tdestroy(headers.seen, keep_name);

    buffer_add_string(&buffer, rule->target);
    add_name(&buffer, " : ", rule->source, "");
    array_foreach (name, &headers.in_order)
        add_name(&buffer, " \\\n    ", *name, "");
    buffer_add_string(&buffer, "\n");
    array_foreach (name, &headers.in_order)
        if (rule->with_phony_targets)
            add_name(&buffer, "\n", *name, ":\n");
    *text = session_take_buffer(session, &buffer);

    if (bytes_contain(*text, "\\\\") || bytes_contain(*text, "\\\""))
        return session_decline(session, LAUNCH_UNSUPPORTED_OPTION,
                               "a name in the depfile has a backslash or a quote");
    return 0;
}
