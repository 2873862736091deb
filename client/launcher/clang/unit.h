#pragma once

/* One source, from its manifest or else by a graph with an action for each command. */

#include "client/launcher/clang/script.h"
#include "client/launcher/effects.h"
#include "client/launcher/graph.h"
#include "client/launcher/manifest.h"

/* Begins the name of a file that only passes between two actions that stand for one command. */
#define INNER_FILE '/'

typedef struct ClangUnit {
    Session *session;
    ClangCommands commands;
    Manifest manifest;
    Graph graph;
} ClangUnit;

static inline ClangUnit *clang_unit_of(const Action *action) {
    return container_of(action->graph, ClangUnit, graph);
}

/* Sets the session's outcome unless it is a hit. A temporary file's path keeps its mark. */
int clang_unit_drive(Session *session, ClangCommands commands, Effect *effect);
