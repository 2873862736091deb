#pragma once

/* A fact is something about the machine, other than a file, that a result can depend on. */

#include "client/launcher/environment.h"

typedef enum Fact {
    FACT_VARIABLE,    /* by name */
    FACT_ENVIRONMENT, /* all variables, for the script of that name */
    FACT_PROGRAM,     /* where PATH leads for a name */
    FACT_LISTING,     /* the names in a folder */
    FACT_LINE,        /* one line of a file, as PATH:NUMBER */
    FACT_REAL_PATH,   /* where a path leads */
    FACT_DIRECTORY,   /* the working directory as compilers name it, which is by $PWD if it can */
    FACT_CPU,         /* for -march=native */
    FACT_MESSAGES,    /* how messages look: "terminal" or "plain", the language and the colours */
    FACT_COUNT,
} Fact;

/* As it is now, as a short text. It gives no variable's value away. */
const char *fact_value(Fact fact, const char *name, Environment environment, Arena *arena);
/* For people. */
const char *fact_describe(Fact fact, const char *name, Arena *arena);

/* False for one that only names temporary places, or that another fact covers. */
bool variable_matters(const char *name);

/* XXH3-128 in hex. */
const char *hash_of(Bytes bytes, Arena *arena);
