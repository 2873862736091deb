#pragma once

/* The variables of a command: NAME=VALUE strings, with a NULL after the last. */

#include "protocol/base/arena.h"

typedef struct Environment {
    const char *const *entries;
} Environment;

static inline Environment own_environment(void) {
    return (Environment){(const char *const *)environ};
}

const char *environment_get(Environment environment, const char *name);
/* A copy in which these NAME=VALUE strings are set. Of two with one name, the later counts. */
Environment environment_with(Environment environment, Strings settings, Arena *arena);
/* As a shell would find it. NULL if it would not. */
const char *environment_find_program(Environment environment, const char *name,
                                     bool (*accept)(const char *), Arena *arena);
