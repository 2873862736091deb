#pragma once

#include "protocol/base/arena.h"

/*
 * Splits a file into words as a shell would, with its quotes and backslashes, but with no comments
 * or expansions. Returns NULL, or what is wrong with the file.
 */
const char *response_file_read(const char *path, Strings *words, Arena *arena);
const char *response_file_split(Bytes text, Strings *words, Arena *arena);
