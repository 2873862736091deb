/*
 * In a part, numbers stand for what changes while the code does not: the names of local symbols,
 * and the lines and columns of a line table. The legend says what they stand for.
 */

#include "daemon/worker/formats/legend.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/ir/write/writer.h"

const char *placeholder_for_name(Writer *w, const char *name) {
    const char *placeholder;

    for (;;) {
        placeholder = arena_printf(&w->arena, PLACEHOLDER_PREFIX "%zu$", w->legend.names.count);
        if (!symbol_named(w->unit->module, placeholder))
            break;
        *array_push(&w->arena, &w->legend.names) = placeholder; /* stands for itself */
    }
    *array_push(&w->arena, &w->legend.names) = name;
    return placeholder;
}

/* Two files have nothing in common, since one may move while the other stays. */
unsigned placeholder_for_line(Writer *w, LLVMMetadataRef scope, unsigned line) {
    if (!w->source->has_placeholders || !line)
        return line;

    MapValue *file = map_slot(&w->arena, &w->line_numbers, LLVMDIScopeGetFile(scope) ?: scope);
    Map *lines = file->pointer = file->pointer ?: arena_new(&w->arena, Map, 1);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    MapValue *number = map_slot(&w->arena, lines, (void *)(uintptr_t)line);

    if (!number->number) {
        *array_push(&w->arena, &w->legend.lines) = (LegendLine){.line = line};
        number->number = w->legend.lines.count;
    }
    return (unsigned)number->number;
}

unsigned placeholder_for_column(Writer *w, unsigned line, unsigned column) {
    if (!w->source->has_placeholders)
        return column;
    if (!line || !column)
        return 0;

    LegendLine *known = &w->legend.lines.items[line - 1];

    array_foreach (other, &known->columns)
        if (*other == column)
            return (unsigned)(other - known->columns.items) + 1;
    *array_push(&w->arena, &known->columns) = column;
    return (unsigned)known->columns.count;
}

const char *placeholder_for_field(Writer *w, LLVMMetadataRef node, const char *name,
                                  const char *value) {
    if (!w->source->has_placeholders)
        return value;
    /* Neither a block's column nor a function's name in the source reaches the PTX. */
    if (streq(name, "column"))
        return "0";
    if (streq(name, "line") || streq(name, "scopeLine"))
        return text_of(w, "$u", placeholder_for_line(w, node, (unsigned)strtoul(value, NULL, 10)));
    return streq(name, "name") ? "\"function\"" : value;
}
