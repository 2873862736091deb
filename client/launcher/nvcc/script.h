#pragma once

/*
 * The text of --dryrun, understood. The commands for one CUDA source are a unit:
 *
 *   preprocess for the host -> cudafe++ ---------------------------+
 *   for each architecture: preprocess -> cicc -> ptxas -> fatbinary -> host compiler
 *
 * Its temporary files get the names that they have under `nvcc --keep`, so that equal compiles have
 * equal commands. Whatever belongs to no unit, such as a link, stays a line for the shell.
 */

#include "client/launcher/environment.h"
#include "client/launcher/nvcc/dryrun.h"

/* The host compiler's output. Should this name turn up in it, it is bound to its place. */
#define HOST_OBJECT_STEM "nvvmd-object"
#define HOST_OBJECT HOST_OBJECT_STEM ".o"

typedef enum NvccKind {
    NVCC_PREPROCESS,
    NVCC_DEPFILE, /* nvcc does this itself, so it has no words */
    NVCC_CUDAFE,
    NVCC_CICC,
    NVCC_PTXAS,
    NVCC_FATBINARY,
    NVCC_HOST,
    NVCC_OTHER,
} NvccKind;

typedef struct NvccCommand {
    NvccKind kind;
    Strings words; /* a temporary file in them is TEMPORARY_PATH and its name */
    Strings inputs, outputs;
    const char *destination; /* where the user wants its last output, or NULL */
} NvccCommand;

typedef ARRAY(NvccCommand) NvccCommands;

/* One of these is set. */
typedef struct ScriptPart {
    const char *message; /* of nvcc's own */
    const char *shell_command;
    NvccCommands unit;
} ScriptPart;

typedef struct Script {
    Environment environment;
    ARRAY(ScriptPart) parts;
    bool has_threads; /* by a variable or a file */
} Script;

int script_parse(Script *script, Session *session, Bytes text);
/* A shell command or a destination, with real paths for its temporary files. NULL on failure. */
const char *script_expand(Session *session, const char *text);

/* The word after `option`, or NULL. */
const char *nvcc_command_value(const NvccCommand *command, const char *option);
