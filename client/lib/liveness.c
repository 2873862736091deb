#include "client/lib/liveness.h"

#define LOOKS_PER_TIMEOUT 10
/* A program's later calls need not wait out the whole time again. */
#define SUSPECT_DIVISOR 10

static uint64_t patience(const Liveness *liveness) {
    return liveness->timeout_usec / (*liveness->suspect ? SUSPECT_DIVISOR : 1);
}

uint64_t liveness_interval(const Liveness *liveness) {
    return patience(liveness) / LOOKS_PER_TIMEOUT;
}

uint64_t liveness_next_look(const Liveness *liveness) {
    return liveness->looked_at + liveness_interval(liveness);
}

void liveness_restart(Liveness *liveness) {
    liveness->looked_at = now_usec();
    liveness->silent_usec = 0;
    liveness->pinged = false;
}

void liveness_hear(Liveness *liveness) {
    if (*liveness->suspect)
        *liveness->suspect = false;
    liveness_restart(liveness);
}

LivenessVerdict liveness_look(Liveness *liveness) {
    uint64_t now = now_usec();

    if (now < liveness_next_look(liveness))
        return LIVENESS_WAIT;

    /* After a longer gap it is this process that stood still, perhaps along with the daemon. */
    liveness->silent_usec += MIN(now - liveness->looked_at, 2 * liveness_interval(liveness));
    liveness->looked_at = now;
    if (liveness->silent_usec < patience(liveness))
        return TAKE(liveness->pinged, true) ? LIVENESS_WAIT : LIVENESS_PING;

    *liveness->suspect = true;
    return LIVENESS_GIVE_UP;
}
