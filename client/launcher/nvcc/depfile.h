#pragma once

/* The rule for make that nvcc writes under -MD, from the line markers of the preprocessed files. */

#include "client/launcher/nvcc/arguments.h"

typedef struct DepfileRule {
    const char *target, *source;
    bool without_system, with_phony_targets;
} DepfileRule;

/* `output` is where the compile's result goes. */
DepfileRule depfile_rule(const NvccArguments *arguments, const char *source, const char *output,
                         Arena *arena);
int depfile_write(Session *session, const DepfileRule *rule, BytesList preprocessed, Bytes *text);
