#pragma once

/* Where each kernel is defined, by the cubin's line table: the line of its first instruction. */

#include "daemon/worker/formats/cubin.h"

typedef struct SourceLine {
    const char *file; /* NULL if the table does not tell */
    uint64_t line;
} SourceLine;

/* One for each of the cubin's symbols. */
SourceLine *kernel_lines(const Cubin *cubin, Arena *arena);
