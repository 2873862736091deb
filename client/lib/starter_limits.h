#pragma once

/*
 * A private daemon serves all its user's builds, so it must not keep what one of them was confined
 * to: its CPUs, its niceness, its resource limits.
 */

#include <stdbool.h>
#include <sys/types.h>

/* Lifts them from the calling process, as far as it is allowed to. Makes only system calls. */
void starter_limits_lift(void);
/* Whether that process has some which a daemon started from this one would not, and none fewer. */
bool starter_limits_are_tighter_in(pid_t pid);
