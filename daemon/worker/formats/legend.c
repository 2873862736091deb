#include "daemon/worker/formats/legend.h"

#define LINE "; line "
#define NAME "; name "

Bytes legend_write(const Legend *legend, Job *job) {
    Buffer text = {0};

    array_foreach (line, &legend->lines) {
        buffer_printf(&text, LINE "%u", line->line);
        array_foreach (column, &line->columns)
            buffer_printf(&text, " %u", *column);
        buffer_add_string(&text, "\n");
    }
    array_foreach (name, &legend->names)
        buffer_printf(&text, NAME "%s\n", *name);
    return job_take_buffer(job, &text);
}

static LegendLine read_line(char *numbers, Arena *arena) {
    LegendLine line = {.line = (unsigned)strtoul(strsep(&numbers, " "), NULL, 10)};

    while (numbers)
        *array_push(arena, &line.columns) = (unsigned)strtoul(strsep(&numbers, " "), NULL, 10);
    return line;
}

Legend legend_read(Bytes text, Arena *arena) {
    Legend legend = {0};

    for (Bytes line; bytes_next_line(&text, &line);) {
        char *copy = arena_copy(arena, line);

        if (startswith(copy, LINE))
            *array_push(arena, &legend.lines) = read_line(copy + strlen(LINE), arena);
        else if (startswith(copy, NAME))
            *array_push(arena, &legend.names) = copy + strlen(NAME);
    }
    return legend;
}
