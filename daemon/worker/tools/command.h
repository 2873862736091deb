#pragma once

/*
 * One run of a program of the toolkit, in the worker's scratch folder. Its files there have names
 * of our own, so no name of a user's reaches a command line or the file system; in the program's
 * log they are turned back into the inputs' names. Functions that fail return what job_fail() does.
 */

#include "daemon/worker/job.h"

/* A file in memory, so that no full disk can cut it or leave a hole in it. */
#define COMMAND_OUTPUT "/proc/self/fd/3"

typedef struct ToolCommand {
    Job *job;
    Tool tool;
    Strings arguments, environment;
    Strings input_names; /* by the number in their files' names */
    size_t input_size;
    bool prints_output; /* what it writes to standard output is `output`, and not in the log */
    int exit_status;
    Bytes log;    /* all that it printed */
    Bytes output; /* COMMAND_OUTPUT; NULL data if it failed or wrote none */
} ToolCommand;

void command_init(ToolCommand *command, Job *job, Tool tool);
/* Empties the scratch folder. */
void command_deinit(ToolCommand *command);

_printf_(2, 3) void command_add(ToolCommand *command, const char *format, ...);
void command_add_all(ToolCommand *command, const Strings *arguments);
/* Writes the input to a file with the extension of its kind, and adds that after the prefix. */
int command_add_input(ToolCommand *command, const char *prefix, const Input *input);

/*
 * Succeeds if the program gave a verdict on its inputs, whatever that was. A signal, a lack of
 * memory, or a scratch disk that may have been full fails the job with a status that is not stored.
 */
int command_run(ToolCommand *command);
/* Makes the verdict the job's, once the log is in the job's. */
int command_conclude(ToolCommand *command);
