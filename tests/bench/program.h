#pragma once

/* What both benchmark programs share: a compile as words of a command line, and plain libNVVM. */

#include "protocol/base/arena.h"

typedef struct Program {
    Strings options, names;
    BytesList modules;
} Program;

/* A word with a leading dash is an option for libNVVM, and any other a file. Ends at NULL. */
Program program_from_words(char **words, Arena *arena);
/* Exits if it cannot. */
Bytes map_file(const char *path);

typedef struct Nvvm Nvvm;

/* Adds libdevice to each compile unless its path is empty. */
Nvvm *nvvm_open(const char *library, const char *libdevice, Arena *arena);
/* The PTX with its NUL, to be freed. Exits on failure. */
char *nvvm_compile(const Nvvm *nvvm, const Program *program);
