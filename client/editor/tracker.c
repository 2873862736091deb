#include "client/editor/tracker.h"

#include <sys/wait.h>

#include "protocol/paths.h"

void tracker_deinit(Tracker *tracker) {
    subprocess_abandon(&tracker->subprocess);
    analysis_free(tracker->analysis);
}

void tracker_invalidate(Tracker *tracker, uint64_t pause_usec) {
    subprocess_abandon(&tracker->subprocess);
    tracker->is_stale = true;
    tracker->started = 0;
    tracker->due = now_usec() + pause_usec;
}

/* The analysis that runs may be reading files that the last one did not. */
bool tracker_depends_on(const Tracker *tracker, const char *path) {
    const Analysis *analysis = tracker->analysis;

    return tracker->is_stale || !analysis ||
           (analysis->command.source && !analysis->has_all_dependencies) ||
           strings_contain(&analysis->dependencies, path);
}

bool tracker_is_waiting(const Tracker *tracker) {
    return tracker->is_stale && !tracker->started;
}

void tracker_start(Tracker *tracker, AnalysisRequest request) {
    request.path = tracker->path;
    request.command = tracker->knows_command ? &tracker->analysis->command : NULL;
    tracker->started = now_usec();
    (void)subprocess_fork(&tracker->subprocess, analysis_main, &request);
}

/* A preprocessor that stops leaves no depfile, and the files that it read last time still count. */
static void inherit_dependencies(Analysis *analysis, const Analysis *previous) {
    if (analysis->has_all_dependencies || !previous)
        return;
    array_foreach (path, &previous->dependencies)
        if (!strings_contain(&analysis->dependencies, *path))
            *array_push(&analysis->arena, &analysis->dependencies) =
                arena_strdup(&analysis->arena, *path);
}

static Analysis *settle(Tracker *tracker, Analysis *analysis) {
    inherit_dependencies(analysis, tracker->analysis);
    tracker->knows_command = analysis->command.source && !analysis->failure;
    tracker->is_stale = false;
    tracker->started = 0;
    return TAKE(tracker->analysis, analysis);
}

bool tracker_reap(Tracker *tracker, Analysis **previous) {
    _cleanup_(buffer_deinit) Buffer output = {0};
    int status = W_EXITCODE(EXIT_FAILURE, 0);

    if (!tracker->started ||
        (tracker->subprocess.pid && !subprocess_reap(&tracker->subprocess, &status, &output)))
        return false;
    *previous = settle(tracker, analysis_read(buffer_bytes(&output), status));
    return true;
}

Analysis *tracker_give_up(Tracker *tracker) {
    subprocess_abandon(&tracker->subprocess);
    return settle(tracker, analysis_new());
}

int tracker_watch(const Tracker *tracker, Saves *saves, unsigned kind, Arena *arena) {
    _cleanup_(arena_deinit) Arena scratch = {.exhausted = arena->exhausted};
    const Analysis *analysis = tracker->analysis;
    int r = 0;

    array_foreach (path, &analysis->dependencies) {
        r = r ?: saves_add(saves, *path, kind, arena);
        /* A missing header will most likely appear beside one of the others. */
        if (!analysis->has_all_dependencies && !analysis_succeeded(analysis))
            r = r ?: saves_add(saves, path_parent(*path, &scratch), kind, arena);
    }
    return r;
}

int timeout_until(int timeout_ms, uint64_t due) {
    uint64_t now = now_usec();
    int until = due > now ? (int)howmany(due - now, 1000) : 0;

    return timeout_ms < 0 ? until : MIN(timeout_ms, until);
}
