#pragma once

/*
 * Keeps one file's analysis up to date. A change makes it stale at once, and starts a new one when
 * the changes have paused.
 */

#include "client/editor/analysis/analysis.h"
#include "client/editor/saves.h"
#include "client/editor/subprocess.h"

typedef struct Tracker {
    const char *path;
    Analysis *analysis; /* the latest, or NULL */
    bool is_stale;
    bool knows_command; /* no file has been saved since the analysis found it */
    uint64_t due;       /* when the next may start */
    uint64_t started;
    Subprocess subprocess;
} Tracker;

void tracker_deinit(Tracker *tracker);

/* Ends the analysis that runs. */
void tracker_invalidate(Tracker *tracker, uint64_t pause_usec);
/* Whether a change of that file could change the analysis. */
bool tracker_depends_on(const Tracker *tracker, const char *path);
bool tracker_is_waiting(const Tracker *tracker);
/* Sets the request's path and command. A failure to start shows in the analysis. */
void tracker_start(Tracker *tracker, AnalysisRequest request);
/* True once a started analysis has ended and become the latest. The caller frees the one before. */
bool tracker_reap(Tracker *tracker, Analysis **previous);
/* Settles for an analysis without results until the next change. Returns the one before. */
Analysis *tracker_give_up(Tracker *tracker);
/* Has `saves` report the latest analysis's files as `kind`. */
int tracker_watch(const Tracker *tracker, Saves *saves, unsigned kind, Arena *arena);

/* For poll(): the shorter of a timeout, which may be -1, and the time until `due`. */
int timeout_until(int timeout_ms, uint64_t due);
