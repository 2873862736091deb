#pragma once

/* A command as its words. So that equal compiles have equal words, they name no temporary folder.
 */

#include "client/launcher/session.h"

/* In a word, it stands for the temporary folder, before a file's name. */
#define TEMPORARY_PATH '\1'

/* With each temporary file's name behind `prefix`. */
Strings words_expand(Strings words, const char *prefix, Arena *arena);
/* The first that begins with one of the prefixes, which end with NULL. Else NULL. */
const char *words_find(Strings words, const char *const *prefixes);
/* The word after the last `option`, or NULL. */
const char **words_value(Strings words, const char *option);

/* With a NUL after each. */
Bytes words_join(Session *session, Strings words);
Strings words_split(Bytes bytes, Arena *arena);
