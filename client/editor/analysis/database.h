#pragma once

/*
 * Finds the command that compiles a file: its own in compile_commands.json, else that of a source
 * which includes it, else a default.
 */

#include "client/editor/analysis/sources.h"

typedef struct CompileCommand {
    const char *directory;
    const char *source;   /* canonical; NULL if the file is no part of any CUDA source */
    Strings words;        /* from the compiler on, with its option files read */
    const char *database; /* its path, if there is one */
} CompileCommand;

/*
 * Looks in `folder`, or else in each folder from the file's upwards and in its build/.
 * Returns NULL, or what is wrong with the database.
 */
const char *database_find(CompileCommand *command, const char *path, const char *folder,
                          Sources *sources);

bool is_cuda_file(const char *path);
