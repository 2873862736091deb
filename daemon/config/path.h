#pragma once

#include "protocol/base/arena.h"

/*
 * Reads a path of a configuration file as a shell in `folder` would: ~, ~USER, $NAME and ${NAME}
 * are replaced. Returns what is wrong with it, or NULL.
 */
const char *path_expand(const char **path, const char *folder, Arena *arena);
