#pragma once

/*
 * Tells a frozen daemon from a long job. A daemon that has been silent for a while is sent a ping,
 * and any answer will do: one that knows no such frame refuses it, which shows the same.
 */

#include <stdatomic.h>

#include "protocol/base/base.h"

typedef struct Liveness {
    uint64_t timeout_usec;
    uint64_t looked_at, silent_usec;
    bool pinged;
    atomic_bool *suspect; /* some queue of the client gave it up, and it has not spoken since */
} Liveness;

typedef enum LivenessVerdict { LIVENESS_WAIT, LIVENESS_PING, LIVENESS_GIVE_UP } LivenessVerdict;

/* The longest that a wait for the daemon may last without a look. */
uint64_t liveness_interval(const Liveness *liveness);
uint64_t liveness_next_look(const Liveness *liveness);

/* When a wait begins. */
void liveness_restart(Liveness *liveness);
void liveness_hear(Liveness *liveness);
/* Call it only once all that has come has been read. */
LivenessVerdict liveness_look(Liveness *liveness);
