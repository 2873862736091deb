#pragma once

/* One compile from the command line: files in, a request, its reply, files out. */

#include "client/cli/options.h"

typedef struct Build {
    const Options *options;
    Arena arena;
    ARRAY(Buffer) contents;
    NvvmcRequest *request;
    NvvmcReply *reply; /* NULL if it did not get that far */
    Outcome outcome;
    uint64_t began, ended;
} Build;

void build_init(Build *build, const Options *options);
void build_deinit(Build *build);

/* Reads the inputs and makes the request, or else sets the outcome. */
bool build_prepare(Build *build);
/* Takes the reply, writes the outputs, and sets the outcome. */
void build_finish(Build *build, NvvmcReply *reply);

/* If the request's toolkit has no nvdisasm, names the one on PATH. */
void request_find_disassembler(NvvmcRequest *request, Arena *arena);
