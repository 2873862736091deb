#pragma once

/* A command line of ptxas that can be cached. */

#include "protocol/base/arena.h"

typedef struct Command {
    const char *input, *output;
    Strings options; /* all else, in its order and spelling */
} Command;

/* False unless every argument is known, and the cubin follows from the input's bytes and options.
 */
bool command_parse(Command *command, char **arguments, Arena *arena);
