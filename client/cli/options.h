#pragma once

/* The command line of `compile` and `watch`. */

#include "client/cli/cli.h"
#include "client/cli/outcome.h"

typedef struct InputFile {
    const char *path; /* "-" is standard input */
    const char *name; /* what the daemon is told */
    bool lazy;
} InputFile;

typedef struct Setting {
    NvvmcOption option;
    const char *value;
} Setting;

typedef struct Options {
    Arena *arena;
    ARRAY(InputFile) inputs;
    Strings archs;
    ARRAY(Setting) settings; /* in order, so the last of a kind wins */
    unsigned flags;          /* for nvvmc_request_enable() */
    const char *emit;        /* NULL: whatever comes next after the inputs */
    const char *output;      /* "-" is standard output; NULL: none is wanted */
    const char *header, *device;
    bool json, verbose;

    /* Only for watch. */
    bool watching, no_split;
    bool has_more_than_arch; /* or than the ways to report */
    const char *front_end;
    Strings sources;
} Options;

/* Even after a failure, `json` says how to report it. */
Outcome options_parse(Options *options, int argc, char **argv, Arena *arena);
/* The path of the input that the daemon knows by this name; any other name comes back as it is. */
const char *options_path_of(const Options *options, const char *name);

/* The steps of options_parse(). */
void options_set(Options *options, NvvmcOption option, const char *value);
Outcome options_resolve(Options *options);
