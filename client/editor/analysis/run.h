#pragma once

/* An analysis under way. Its two stages fail as the launcher does, by session_decline(). */

#include "client/editor/analysis/analysis.h"
#include "client/launcher/session.h"

typedef struct Run {
    const AnalysisRequest *request;
    Arena *arena; /* the session's */
    Session session;
    Sources sources;
    Strings unsaved; /* the buffers that differ from their files */
    Bytes whole_ptx;
    Analysis analysis;
} Run;

/* Sets the PTX, unless the source has errors, and the dependencies. */
int run_compiler(Run *run, const DeviceCommand *command);
/* Sets the kernels. */
int run_assembler(Run *run);
