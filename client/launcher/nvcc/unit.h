#pragma once

/* One CUDA source, from its manifest or else by a graph with an action for each command. */

#include "client/launcher/effects.h"
#include "client/launcher/graph.h"
#include "client/launcher/manifest.h"
#include "client/launcher/nvcc/depfile.h"
#include "client/launcher/nvcc/script.h"

/* See device.c. */
typedef struct ModuleId {
    File *file;
    const char *guess; /* the last compile's, or "" if cicc's own was right then; else NULL */
    const char *seed;  /* NULL: the user's, or none */
} ModuleId;

typedef struct NvccUnit {
    Session *session;
    Environment environment;
    NvccCommands commands;
    const char *source, *destination;
    DepfileRule depfile;

    Manifest manifest;
    Graph graph;
    CompileRequest toolkit; /* only the fields that name it */
    ModuleId module_id;
} NvccUnit;

static inline NvccUnit *unit_of(const Action *action) {
    return container_of(action->graph, NvccUnit, graph);
}

void unit_init(NvccUnit *unit, Session *session, const Script *script, NvccCommands commands,
               const NvccArguments *arguments);
/* 1 if its manifest has the effect, 0 if it has to be compiled. */
int unit_find(NvccUnit *unit, Effect *effect);
int unit_compile(NvccUnit *unit, Slots *slots, Effect *effect);
