#pragma once

/* How a compile ended, be it in the daemon or before or after. Zero is success. */

#include "protocol/base/arena.h"
#include "protocol/status.h"

typedef struct Outcome {
    int exit_code;
    const char *status, *message;
} Outcome;

static inline Outcome outcome_of(Status status, const char *message) {
    return (Outcome){status_exit_code(status), status_names[status], message};
}

#define OUTCOME_OK ((Outcome){0})
#define FAILURE(arena, status, ...) outcome_of((status), arena_printf((arena), __VA_ARGS__))

static inline bool failed(Outcome outcome) {
    return outcome.exit_code != EXIT_DONE;
}
