#pragma once

/*
 * One job in a worker. A step is a function that reads `spec`, adds outputs, and returns 0, or
 * returns what job_fail() returns. The arena never returns NULL: the worker reports the memory
 * limit and exits instead.
 */

#include <fnmatch.h>

#include "protocol/job.h"

typedef struct Job {
    Arena arena;
    const WorkerSetup *setup;
    JobSpec spec;
    JobResult result;
    Buffer log;
    BytesList outputs;
} Job;

typedef int StepFunction(Job *job);

void job_init(Job *job, const WorkerSetup *setup);
void job_deinit(Job *job);

/* Sets the status and the one-line message; the first failure stands. Always negative. */
_printf_(3, 4) int job_fail(Job *job, Status status, const char *format, ...);
/* Adds `file:line:column: severity: message` to the log, and the same as a diagnostic. */
_printf_(3, 4) void job_diagnose(Job *job, Diagnostic place, const char *format, ...);
/* Adds a tool's own words to the log as they are, and the diagnostics that they hold. */
void job_add_tool_log(Job *job, Bytes text);
/* NULL if no diagnostic is an error. */
const Diagnostic *job_first_error(const Job *job);
/* Fails in the words of the first error, or else of the log's first line. */
int job_fail_as_logged(Job *job, Status status, const char *tool);
/* The same, with invalid_option or compile_error as the first error tells. */
int job_fail_as_tool_says(Job *job, const char *tool);
/* For an output that is cut off or damaged. */
int job_fail_for_output(Job *job, const char *tool);
int job_fail_for_arch(Job *job, const char *tool, const char *arch);
/* A part's step succeeds with nothing but this reason, and the module is assembled whole. */
int job_leave_unjoined(Job *job, const char *reason);
/* Copies the bytes. */
void job_add_output(Job *job, Bytes bytes);
/* A C++ or Rust symbol as its author wrote it; any other name as it is. */
const char *job_demangle(Job *job, const char *symbol);
/* Moves a buffer's bytes into the job's arena, where a NUL follows them. */
Bytes job_take_buffer(Job *job, Buffer *buffer);

/* The shell's patterns, with @(a|b), ?(a) and +(a). */
static inline bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}
