#pragma once

/*
 * Walks a command line by a table that is also its help. Not getopt_long_only(): compilers'
 * single-dash words would make it accept every abbreviation, and each would have to work forever.
 *
 * A value follows its option as the next argument or after "=", or directly after a one-letter
 * name. @FILE stands for the words in that file. After "--" all are operands.
 */

#include "protocol/base/arena.h"

typedef struct Option {
    const char *names[3];
    const char *value; /* what to call it; NULL if it takes none */
    const char *help;  /* NULL: not listed */
    const char *only;  /* the one subcommand that has it, where several share a table */
} Option;

typedef struct Usage {
    const char *synopsis, *description;
    const Option *options;
    size_t option_count;
} Usage;

typedef struct Arguments {
    const Usage *usage;
    const char *command;
    Arena *arena;
    Strings pending; /* the next one last */
    bool only_operands;
    unsigned response_files;

    const char *value; /* of the option, or the operand, or what is wrong */
} Arguments;

enum { ARGUMENT_END = -1, ARGUMENT_OPERAND = -2, ARGUMENT_WRONG = -3 };

void arguments_init(Arguments *arguments, const Usage *usage, int argc, char **argv, Arena *arena);
/* An option's index, or one of the above. --help prints the usage and exits. */
int arguments_next(Arguments *arguments);

/*
 * For subcommands without operands: sets values[i] to option i's value, or "" if it takes none, and
 * leaves the others. Returns an exit code, having complained.
 */
int arguments_parse(const Usage *usage, int argc, char **argv, const char **values, Arena *arena);
