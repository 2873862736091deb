#pragma once

/*
 * What the GPU compiler makes of one file:
 *
 *   its command -> the launcher, by parts, to PTX -> each part to a cubin -> figures and findings
 *
 * The parts are never joined, since nobody loads them. An analysis blocks and needs the command's
 * working directory, so it runs in a child process, and SIGTERM ends it.
 */

#include "client/cleanup.h"
#include "client/editor/analysis/device_command.h"
#include "client/editor/analysis/findings.h"

typedef struct AnalysisRequest {
    const char *path; /* canonical */
    Sources buffers;
    ArchChoice arch;
    const char *database_folder;   /* or NULL */
    const CompileCommand *command; /* an earlier analysis's, if no file was saved since; or NULL */
    Priority priority;
} AnalysisRequest;

typedef struct Analysis {
    Arena arena;
    const char *failure; /* why nothing is known of the source; or NULL */
    CompileCommand command;
    Assembler assembler;
    Strings dependencies;
    bool has_all_dependencies; /* they are not known if the preprocessor stopped */
    bool has_unsaved_text;
    Findings findings; /* each has a file */
    Kernels kernels;
    BytesList ptx; /* by part */
} Analysis;

/* For the child: takes an AnalysisRequest, and prints what analysis_read() takes. */
void analysis_main(void *request);
/* These are never NULL. */
Analysis *analysis_new(void);
/* `status` is the child's, as of waitpid(). */
Analysis *analysis_read(Bytes output, int status);
void analysis_free(Analysis *analysis);

bool analysis_succeeded(const Analysis *analysis);
/* A copy of the kernels, which takes the place of all that was in the arena. */
Kernels *analysis_keep_figures(const Analysis *analysis, Arena *arena);
/* A request to make `emit` of one part, which it borrows. */
NvvmcRequest *assembler_request(const Assembler *assembler, Bytes ptx, const char *emit);
/* The first GPU's architecture, or NULL. It loads the driver. */
const char *native_arch(Arena *arena);
