#include "client/cli/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/lib/reply.h"

static const struct {
    const char *key, *heading;
    size_t offset;
} figures[] = {
    {"registers", "registers", offsetof(Kernel, registers)},
    {"spill_stores", "spill st", offsetof(Kernel, spill_stores)},
    {"spill_loads", "spill ld", offsetof(Kernel, spill_loads)},
    {"stack", "stack", offsetof(Kernel, stack)},
    {"shared", "shared", offsetof(Kernel, shared)},
    {"constant", "constant", offsetof(Kernel, constant)},
    {"occupancy", "occupancy %", offsetof(Kernel, occupancy)},
};

#define FIGURE_WIDTH 12
#define MESSAGE_START 32

static int64_t figure_of(const Kernel *kernel, size_t figure) {
    return *(const int64_t *)((const char *)kernel + figures[figure].offset);
}

static Bytes log_of(const NvvmcReply *reply) {
    size_t size = 0;
    const char *log = reply ? nvvmc_reply_log(reply, &size) : "";

    return BYTES(log, size);
}

/* --raw promises the tool's own words. */
static const NvvmcDiagnostic *diagnostic_of(const Build *build, size_t index) {
    if (!build->reply || build->options->flags & NVVMC_RAW)
        return NULL;
    return nvvmc_reply_diagnostic(build->reply, index);
}

static void add_diagnostic(const Build *build, const NvvmcDiagnostic *diagnostic, Buffer *text) {
    buffer_add_string(text, diagnostic->file ? options_path_of(build->options, diagnostic->file)
                                             : "nvvmc");
    if (diagnostic->file && diagnostic->line > 0)
        buffer_printf(text, ":%" PRIu64 ":%" PRIu64, diagnostic->line, MAX(diagnostic->column, 1));
    buffer_printf(text, ": %s: %s\n", diagnostic->severity, diagnostic->message);
}

/* The first diagnostic from `from` on that this line gave rise to, plus one; or 0. */
static size_t diagnostics_through(const Build *build, size_t from, Bytes line) {
    const NvvmcDiagnostic *diagnostic;

    /* A message may run on over the next lines, so its start has to do. */
    while ((diagnostic = diagnostic_of(build, from++)))
        if (memmem(line.data, line.size, diagnostic->message,
                   MIN(strcspn(diagnostic->message, "\n"), MESSAGE_START)))
            return from;
    return 0;
}

static bool is_part_of(Bytes line, const NvvmcDiagnostic *diagnostic) {
    while (bytes_start_with(line, " "))
        line = BYTES(line.data + 1, line.size - 1);
    return diagnostic &&
           memmem(diagnostic->message, strlen(diagnostic->message), line.data, line.size);
}

/* Diagnostics come in the log's order. Each takes the place of its lines, and other lines stay. */
static void add_log(const Build *build, Buffer *text) {
    Bytes rest = log_of(build->reply), line;
    size_t next = 0;

    while (bytes_next_line(&rest, &line)) {
        size_t through = diagnostics_through(build, next, line);

        while (next < through)
            add_diagnostic(build, diagnostic_of(build, next++), text);
        if (through == 0 && (next == 0 || !is_part_of(line, diagnostic_of(build, next - 1)))) {
            buffer_add(text, line);
            buffer_add_string(text, "\n");
        }
    }
    while (diagnostic_of(build, next))
        add_diagnostic(build, diagnostic_of(build, next++), text);
}

/* A failure's message is often no more than a place or a tool, and then its first error. */
static bool is_told_already(const char *message, const char *told) {
    const char *rest = strstr(message, ": ");

    if (rest && rest + 1 == strchr(message, ' '))
        message = rest + 2;
    return *message && strstr(told, message);
}

void report_messages(const Build *build, Buffer *text) {
    size_t start = text->size;

    add_log(build, text);
    if (failed(build->outcome) &&
        !is_told_already(build->outcome.message, buffer_string(text) + start))
        buffer_printf(text, "nvvmc: error: %s\n", build->outcome.message);
}

static double seconds_of(const Build *build) {
    return (double)(build->ended - build->began) / 1e6;
}

void report_summary(const Build *build, Buffer *text) {
    const NvvmcReply *reply = build->reply;

    buffer_add_string(text, nvvmc_reply_cache(reply));
    if (nvvmc_reply_backend(reply))
        buffer_printf(text, ", %s back end", nvvmc_reply_backend(reply));
    if (nvvmc_reply_backend_reason(reply))
        buffer_printf(text, " (%s)", nvvmc_reply_backend_reason(reply));
    if (nvvmc_reply_relaxed_atomics(reply))
        buffer_add_string(text, ", seq_cst atomics read as relaxed");
    if (nvvmc_reply_parts(reply) > 1)
        buffer_printf(text, ", %zu parts", nvvmc_reply_parts(reply));
    buffer_printf(text, ", %.1f ms\n", seconds_of(build) * 1e3);
}

const Kernels *kernels_of(const NvvmcReply *reply) {
    return reply ? &reply->fields.kernels : NULL;
}

static bool is_same_kernel(const Kernel *a, const Kernel *b) {
    return streq(a->name ?: "", b->name ?: "") && streq(a->arch ?: "", b->arch ?: "");
}

const Kernel *kernels_find(const Kernels *kernels, const Kernel *wanted, size_t likely) {
    for (size_t i = 0; kernels && i < kernels->count; i++)
        if (is_same_kernel(&kernels->items[(likely + i) % kernels->count], wanted))
            return &kernels->items[(likely + i) % kernels->count];
    return NULL;
}

static void add_kernel_row(const Kernel *kernel, const Kernel *before, Buffer *text) {
    for (size_t f = 0; f < ARRAY_SIZE(figures); f++) {
        int64_t value = figure_of(kernel, f), change = before ? value - figure_of(before, f) : 0;
        char cell[48];

        (void)snprintf(cell, sizeof cell, change ? "%" PRId64 " (%+" PRId64 ")" : "%" PRId64, value,
                       change);
        buffer_printf(text, " %*s", FIGURE_WIDTH - 1, cell);
    }
    buffer_printf(text, " %5" PRIu64 "  %-10s %-8s %s", kernel->block_size,
                  kernel->limited_by ?: "unknown", kernel->arch ?: "",
                  kernel->demangled ?: kernel->name ?: "");
    if (kernel->file)
        buffer_printf(text, " at %s:%" PRIu64, kernel->file, kernel->line);
}

void report_kernels(const Kernels *kernels, const Kernels *previous, Buffer *text) {
    if (kernels->count == 0)
        return;

    for (size_t f = 0; f < ARRAY_SIZE(figures); f++)
        buffer_printf(text, "%*s", FIGURE_WIDTH, figures[f].heading);
    buffer_printf(text, " block  limited by %-8s kernel\n", "arch");

    for (size_t i = 0; i < kernels->count; i++) {
        const Kernel *before = kernels_find(previous, &kernels->items[i], i);

        add_kernel_row(&kernels->items[i], before, text);
        buffer_add_string(text, previous && !before ? " (new)\n" : "\n");
    }
}

void report_key(const NvvmcReply *reply, Buffer *text) {
    const NvvmcKeyPart *part;
    size_t changed = 0;

    if (!nvvmc_reply_key_part(reply, 0))
        return;

    buffer_printf(text, "nvvmc: %s, under a key made of:\n", nvvmc_reply_cache(reply));
    for (size_t i = 0; (part = nvvmc_reply_key_part(reply, i)); i++) {
        buffer_printf(text, "%c %-20s %s\n", part->previous ? '*' : ' ', part->part, part->value);
        if (part->previous)
            buffer_printf(text, "  %20s %s\n", "was", *part->previous ? part->previous : "absent");
        changed += part->previous != NULL;
    }
    buffer_add_string(text, changed > 0
                                ? "* differs from the last request of this name\n"
                                : "No part differs from an earlier request of this name.\n");
}

static void set_text(cJSON *object, const char *key, Bytes text) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    if (!json_add_text(object, key, text))
        die_of_memory();
}

static void restore_paths(const Build *build, cJSON *diagnostics) {
    cJSON *item;

    cJSON_ArrayForEach (item, diagnostics) {
        const char *file = cJSON_GetStringValue(json_member(item, "file"));
        const char *path = file ? options_path_of(build->options, file) : NULL;

        if (path != file)
            set_text(item, "file", bytes_of_string(path));
    }
}

void report_changes(const Kernels *kernels, const Kernels *previous, cJSON *array) {
    size_t index = 0;
    cJSON *item;

    cJSON_ArrayForEach (item, array) {
        if (!kernels || index == kernels->count)
            return;

        const Kernel *kernel = &kernels->items[index];
        const Kernel *before = kernels_find(previous, kernel, index++);
        cJSON *change = before ? cJSON_AddObjectToObject(item, "change") : NULL;

        for (size_t f = 0; change && f < ARRAY_SIZE(figures); f++)
            cJSON_AddNumberToObject(change, figures[f].key,
                                    (double)(figure_of(kernel, f) - figure_of(before, f)));
    }
}

static cJSON *array_in(cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key) ?: cJSON_AddArrayToObject(object, key);
}

/* Starts from the daemon's own object, so that what a newer daemon adds gets through. */
cJSON *report_json(const Build *build, const NvvmcReply *previous) {
    const NvvmcReply *reply = build->reply;
    cJSON *json = reply ? reply_to_json(reply) : cJSON_CreateObject();

    if (failed(build->outcome)) {
        set_text(json, "status", bytes_of_string(build->outcome.status));
        set_text(json, "message", bytes_of_string(build->outcome.message));
    }
    if (!json_member(json, "cache"))
        set_text(json, "cache", bytes_of_string("miss"));
    if (!json_member(json, "backend"))
        cJSON_AddNullToObject(json, "backend");
    set_text(json, "log", log_of(reply));
    cJSON_AddNumberToObject(json, "seconds", seconds_of(build));

    restore_paths(build, array_in(json, "diagnostics"));
    report_changes(kernels_of(reply), kernels_of(previous), array_in(json, "kernels"));
    return json;
}
