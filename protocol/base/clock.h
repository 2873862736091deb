#pragma once

/* Times of files, as nanoseconds since 1970. */

#include "protocol/base/base.h"

#define NSEC_PER_SEC UINT64_C(1000000000)

static inline uint64_t nsec_of(struct timespec time) {
    return (uint64_t)MAX(time.tv_sec, 0) * NSEC_PER_SEC + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t nsec) {
    return (struct timespec){(time_t)(nsec / NSEC_PER_SEC), (long)(nsec % NSEC_PER_SEC)};
}

static inline uint64_t time_of_day_nsec(void) {
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return nsec_of(now);
}
