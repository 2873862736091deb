#pragma once

/* A command line of ptxas that can be cached. */

#include "protocol/base/arena.h"

typedef struct PtxasCommand {
    const char *input, *output;
    Strings options; /* all else, in its order and spelling */
} PtxasCommand;

/* False unless every argument is known, and the cubin follows from the input's bytes and options.
 */
bool ptxas_command_parse(PtxasCommand *command, char **arguments, Arena *arena);
