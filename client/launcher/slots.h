#pragma once

/*
 * How many commands a launcher may run at once. The build gave it one slot by starting it. It takes
 * a further one only where that leaves the build's load as it was asked for:
 *
 * - under a jobserver, with one of its tokens;
 * - otherwise, while a core is idle and all of the user's launchers together hold fewer slots than
 *   there are cores, or than the -j of make or ninja.
 */

#include "protocol/base/bytes.h"

typedef struct Slots {
    unsigned held, limit;
    bool is_fixed; /* the user has set the limit, so nobody is asked */

    int token_fd; /* the jobserver's pipe, or -1 */
    Buffer tokens;

    int lock_fd;
    off_t lock_start;
    uint64_t crowded_usec; /* when other launchers last filled the limit */
} Slots;

/* `jobs` is a fixed limit, or 0. */
void slots_init(Slots *slots, unsigned jobs);
void slots_deinit(Slots *slots);

/* Whether it now holds that many. Takes one more at most. */
bool slots_reach(Slots *slots, unsigned count);
/* After a refusal: in how many milliseconds to ask again, or -1 for never. */
int slots_retry_ms(const Slots *slots);
/* Gives back all beyond that many, but for the first. */
void slots_trim(Slots *slots, unsigned count);
