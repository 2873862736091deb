#pragma once

/*
 * What the last compile of a source to the same output leaves for the next, whatever its flags:
 *
 *   history := note NUL key-of-its-manifest
 *
 * The note is a hint for the compiler's driver. Nothing in a result depends on it.
 */

#include "client/launcher/manifest.h"

typedef struct History {
    const Manifest *manifest;
    const char *source, *destination;
} History;

/* After a miss, which it explains. Leaves the note alone if there is no history. */
int history_load(History history, const char **note);
void history_store(History history, const char *note);
