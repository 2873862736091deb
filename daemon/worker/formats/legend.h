#pragma once

/*
 * What the placeholders in a part's IR, and so in its PTX, stand for. It is written as comments of
 * IR, so that it can follow the part's text.
 *
 *   legend := ("; line " LINE (" " COLUMN)* "\n")* ("; name " NAME "\n")*
 *
 * The Nth line, from 1, is N in the part, and so is a line's Nth column. The Nth name, from 0, is
 * "internal$N$".
 */

#include "daemon/worker/job.h"

#define PLACEHOLDER_PREFIX "internal$"

typedef struct LegendLine {
    unsigned line;
    ARRAY(unsigned) columns;
} LegendLine;

typedef struct Legend {
    ARRAY(LegendLine) lines;
    Strings names;
} Legend;

Bytes legend_write(const Legend *legend, Job *job);
/* Skips what it does not know. */
Legend legend_read(Bytes text, Arena *arena);
