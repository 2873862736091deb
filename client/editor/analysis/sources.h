#pragma once

/* Source files as the user sees them: an editor's buffer if it has one, and else what is on disk.
 */

#include "protocol/base/arena.h"

#define LARGEST_SOURCE (64 * MIB)

typedef struct Source {
    const char *path; /* canonical */
    Bytes text;
} Source;

typedef struct Sources {
    Arena *arena;
    ARRAY(Source) known; /* the buffers first, and then the files that were read */
} Sources;

/* Absolute and without links, also for a file that does not exist yet. */
const char *canonical_path(const char *path, Arena *arena);

/* Empty if it cannot be read. */
Bytes sources_text(Sources *sources, const char *path);
/* From 1, without its end. Empty if there is no such line. */
Bytes sources_line(Sources *sources, const char *path, uint64_t number);

Bytes without_indentation(Bytes line);
/* `path` as it is understood in that folder. */
const char *path_from(const char *folder, const char *path, Arena *arena);
