#pragma once

/* The command line. Most flags stand for a configuration key, and are applied anew on a reload. */

#include "protocol/base/arena.h"

typedef struct Override {
    const char *flag, *section, *key, *value;
} Override;

typedef struct Flags {
    const char *config_file, *new_key_file;
    ARRAY(Override) overrides;
    bool check_only;
} Flags;

/* Exits on --help, --version and wrong usage. */
Flags flags_parse(int argc, char **argv, Arena *arena);
