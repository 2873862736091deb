#include "client/editor/lsp/figures.h"

#include <inttypes.h>

#include "client/cli/report.h"

typedef struct Figure {
    const char *heading, *unit, *name;
    size_t offset;
} Figure;

static const Figure figures[] = {
    {"registers", "", " regs", offsetof(Kernel, registers)},
    {"spilled", " B", " spilled", offsetof(Kernel, spill_stores)},
    {"stack", " B", " stack", offsetof(Kernel, stack)},
    {"shared", " B", " shared", offsetof(Kernel, shared)},
    {"occupancy", "%", " occupancy", offsetof(Kernel, occupancy)},
};
static const Figure block_size = {.offset = offsetof(Kernel, block_size)};

/* Empty while low > high. */
typedef struct Span {
    int64_t low, high;
} Span;

typedef struct Spread {
    Span values, changes;
} Spread;

Kernels kernels_at(const Document *document, uint64_t line) {
    Kernels found = {0};

    /* They are sorted by their places. */
    array_foreach (kernel, &document->current.analysis->kernels)
        if (kernel->file && streq(kernel->file, document_path(document)) &&
            (line == 0 || kernel->line == line) && found.count++ == 0)
            found.items = kernel;
    return found;
}

static int64_t value_of(const Kernel *kernel, const Figure *figure) {
    return *(const int64_t *)((const char *)kernel + figure->offset);
}

static void widen(Span *span, int64_t value) {
    *span = (Span){MIN(span->low, value), MAX(span->high, value)};
}

static bool is_nothing(Span span) {
    return span.low > span.high || (span.low == 0 && span.high == 0);
}

static Spread spread_of(const Figure *figure, Kernels instances, const Kernels *baseline) {
    Spread spread = {{INT64_MAX, INT64_MIN}, {INT64_MAX, INT64_MIN}};

    array_foreach (kernel, &instances) {
        const Kernel *before = kernels_find(baseline, kernel, 0);

        widen(&spread.values, value_of(kernel, figure));
        if (before)
            widen(&spread.changes, value_of(kernel, figure) - value_of(before, figure));
    }
    return spread;
}

static void add_values(Span values, Buffer *text) {
    buffer_printf(text, "%" PRId64, values.low);
    if (values.high > values.low)
        buffer_printf(text, "–%" PRId64, values.high);
}

static void add_spread(Spread spread, const char *unit, const char *name, Buffer *text) {
    add_values(spread.values, text);
    buffer_printf(text, "%s%s", unit, name);
    if (is_nothing(spread.changes))
        return;
    buffer_printf(text, " (%+" PRId64, spread.changes.low);
    if (spread.changes.high > spread.changes.low)
        buffer_printf(text, " to %+" PRId64, spread.changes.high);
    buffer_add_string(text, ")");
}

static bool is_known(const Figure *figure, Kernels instances) {
    return figure->offset != offsetof(Kernel, occupancy) || instances.items[0].limited_by;
}

static void add_figures(Kernels instances, const Kernels *baseline, bool all, Buffer *text) {
    const char *separator = "";

    for (const Figure *figure = figures; figure < figures + ARRAY_SIZE(figures); figure++) {
        Spread spread = spread_of(figure, instances, baseline);
        bool is_news = !is_nothing(spread.values) || !is_nothing(spread.changes);

        if (is_known(figure, instances) &&
            (all || is_news || figure->offset == offsetof(Kernel, occupancy))) {
            buffer_add_string(text, TAKE(separator, ", "));
            add_spread(spread, figure->unit, figure->name, text);
        }
    }
}

void figures_add_brief(Kernels instances, const Kernels *baseline, Buffer *text) {
    add_figures(instances, baseline, false, text);
}

void figures_add_full(Kernels instances, const Kernels *baseline, Buffer *text) {
    const Kernel *worst = instances.items;

    buffer_add_string(text, worst->arch);
    if (instances.count > 1)
        buffer_printf(text, ", %zu instances", instances.count);
    buffer_add_string(text, ": ");
    add_figures(instances, baseline, true, text);

    array_foreach (kernel, &instances)
        worst = kernel->occupancy < worst->occupancy ? kernel : worst;
    if (!worst->limited_by)
        return;
    buffer_add_string(text, " at ");
    add_values(spread_of(&block_size, instances, NULL).values, text);
    buffer_add_string(text, " threads");
    if (worst->warps < worst->max_warps)
        buffer_printf(text, ", limited by %s", worst->limited_by);
}

static void add_row(Kernel *kernel, const Kernels *baseline, Buffer *text) {
    Kernels alone = {kernel, 1};

    buffer_printf(text, "| `%s` |", kernel->demangled ?: kernel->name);
    for (const Figure *figure = figures; figure < figures + ARRAY_SIZE(figures); figure++) {
        buffer_add_string(text, " ");
        if (is_known(figure, alone))
            add_spread(spread_of(figure, alone, baseline), figure->unit, "", text);
        buffer_add_string(text, " |");
    }
    buffer_printf(text, " %" PRIu64 " | %s |\n", kernel->block_size, kernel->limited_by ?: "");
}

void figures_add_table(Kernels instances, const Kernels *baseline, Buffer *text) {
    buffer_printf(text, "| %s |", instances.items[0].arch);
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        buffer_printf(text, " %s |", figures[i].heading);
    buffer_add_string(text, " threads | limited by |\n|---|");
    for (size_t i = 0; i <= ARRAY_SIZE(figures); i++)
        buffer_add_string(text, "--:|");
    buffer_add_string(text, "---|\n");
    array_foreach (kernel, &instances)
        add_row(kernel, baseline, text);
}
