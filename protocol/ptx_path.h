#pragma once

#include "protocol/base/arena.h"

/*
 * The path that a .file directive's string stands for. Compilers write a byte outside ASCII as a
 * backslash and three octal digits, and ptxas copies that into its line table as it is.
 */
const char *ptx_path_unescape(Bytes escaped, Arena *arena);
