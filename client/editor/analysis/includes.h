#pragma once

/* Which files a source includes: guessed before it is compiled, and known afterwards. */

#include "client/editor/analysis/sources.h"

/* Follows every #include that the command's -I folders resolve, whatever #if it stands in. */
bool source_includes(const char *source, const char *header, Strings command, const char *directory,
                     Sources *sources);
/* Adds the canonical paths of the first rule's prerequisites. */
void depfile_read(Bytes depfile, Strings *paths, Arena *arena);
