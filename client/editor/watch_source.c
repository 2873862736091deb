/* nvvmc watch k.cu: the language server's analysis, of the saved files and for a terminal. */

#include <inttypes.h>
#include <poll.h>

#include "client/cli/report.h"
#include "client/editor/tracker.h"
#include "client/editor/watch.h"
#include "protocol/arch.h"

typedef struct SourceWatch {
    Arena arena;
    const Options *options;
    AnalysisRequest request;
    Tracker tracker;
    Saves saves;
    Arena success_arena;
    Kernels *last_success; /* to compare with; or NULL */
} SourceWatch;

static void source_watch_deinit(SourceWatch *watch) {
    tracker_deinit(&watch->tracker);
    saves_deinit(&watch->saves);
    arena_deinit(&watch->success_arena);
    arena_deinit(&watch->arena);
}

static const char *status_of(const Analysis *analysis) {
    if (analysis->failure)
        return "front_end_error";
    return status_names[analysis_succeeded(analysis) ? STATUS_OK : STATUS_COMPILE_ERROR];
}

static int print_as_json(const SourceWatch *watch, double seconds) {
    const Analysis *analysis = watch->tracker.analysis;
    _cleanup_(cJSON_Deletep) cJSON *json = cJSON_CreateObject();
    cJSON *diagnostics = cJSON_AddArrayToObject(json, "diagnostics");
    cJSON *kernels = cJSON_AddArrayToObject(json, "kernels");

    cJSON_AddStringToObject(json, "status", status_of(analysis));
    if (analysis->failure)
        cJSON_AddStringToObject(json, "message", analysis->failure);
    cJSON_AddNumberToObject(json, "seconds", seconds);
    array_foreach (finding, &analysis->findings)
        cJSON_AddItemToArray(diagnostics, schema_to_json(&finding_schema, finding));
    array_foreach (kernel, &analysis->kernels)
        cJSON_AddItemToArray(kernels, schema_to_json(&kernel_schema, kernel));
    report_changes(&analysis->kernels, watch->last_success, kernels);
    return print_json(json);
}

static int print_as_text(const SourceWatch *watch, double seconds) {
    const Analysis *analysis = watch->tracker.analysis;
    _cleanup_(buffer_deinit) Buffer text = {0};

    array_foreach (finding, &analysis->findings)
        buffer_printf(&text, "%s:%" PRIu64 ":%" PRIu64 ": %s: %s\n", finding->file, finding->line,
                      MAX(finding->column, 1), severity_names[finding->severity], finding->message);
    if (analysis->failure)
        buffer_printf(&text, "nvvmc: error: %s\n", analysis->failure);

    if (analysis_succeeded(analysis)) {
        report_kernels(&analysis->kernels, watch->last_success, &text);
        add_stamp(&text, "done: ");
        buffer_printf(&text, "%.1f ms\n", seconds * 1e3);
    } else {
        add_stamp(&text, "failed\n");
    }
    return print_report(&text);
}

static void begin_round(SourceWatch *watch) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (!watch->options->json) {
        add_stamp(&text, "compiling\n");
        print_report(&text);
    }
    tracker_start(&watch->tracker, watch->request);
}

static int complain_of_watching(int error) {
    return error < 0 ? complain(EXIT_SERVICE, "cannot watch: %s", strerror(-error)) : EXIT_DONE;
}

static int end_round(SourceWatch *watch) {
    const Analysis *analysis = watch->tracker.analysis;
    double seconds = (double)(now_usec() - watch->tracker.due) / 1e6;
    int r = tracker_watch(&watch->tracker, &watch->saves, SAVED_SOURCE, &watch->arena);
    int code = (watch->options->json ? print_as_json : print_as_text)(watch, seconds);

    if (analysis_succeeded(analysis))
        watch->last_success = analysis_keep_figures(analysis, &watch->success_arena);
    return code ?: complain_of_watching(r);
}

static int follow(SourceWatch *watch, int signals) {
    struct pollfd fds[] = {{signals, POLLIN}, {watch->saves.fd, POLLIN}};
    Tracker *tracker = &watch->tracker;
    int code = EXIT_DONE;

    while (code == EXIT_DONE && !take_signals(signals)) {
        int timeout_ms = saves_timeout(&watch->saves);
        Analysis *previous;

        if (saves_collect(&watch->saves)) {
            tracker_invalidate(tracker, SETTLE_USEC);
            tracker->knows_command = false;
        }
        if (tracker_is_waiting(tracker) && now_usec() >= tracker->due)
            begin_round(watch);
        if (tracker_reap(tracker, &previous)) {
            analysis_free(previous);
            code = end_round(watch);
        } else {
            poll(fds, ARRAY_SIZE(fds),
                 tracker_is_waiting(tracker) ? timeout_until(timeout_ms, tracker->due)
                                             : timeout_ms);
        }
    }
    return code;
}

int watch_source(const Options *options, int signals) {
    _cleanup_(source_watch_deinit) SourceWatch watch = {CLI_ARENA, options, .saves.fd = -1};
    Arch arch = {0};

    if (options->has_more_than_arch || options->inputs.count > 1 || options->archs.count > 1)
        return complain(EXIT_USAGE, "a CUDA source is watched alone, with only -a and --json: its "
                                    "options come from compile_commands.json");
    if (options->archs.count > 0 && arch_parse(&arch, options->archs.items[0]) < 0)
        return complain(EXIT_USAGE, "unknown architecture %s", options->archs.items[0]);

    watch.request.priority = PRIORITY_INTERACTIVE;
    watch.request.arch =
        arch.number ? (ArchChoice){arch.name} : (ArchChoice){.native = native_arch(&watch.arena)};
    watch.tracker.path = canonical_path(options->inputs.items[0].path, &watch.arena);
    tracker_invalidate(&watch.tracker, 0);

    int r = saves_init(&watch.saves)
                ?: saves_add(&watch.saves, watch.tracker.path, SAVED_SOURCE, &watch.arena);
    return complain_of_watching(r) ?: follow(&watch, signals);
}
