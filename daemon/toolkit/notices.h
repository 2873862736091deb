#pragma once

/*
 * The kernel's notices of changes to files and mounts, by which the loop can know that a file is
 * unchanged without touching it. A notice is queued before the call that made the change returns.
 * All that is kept of them is a count, the epoch: while that stays, so does every watched path.
 */

#include "protocol/base/base.h"

/* Takes in the notices so far. Never blocks. For the loop's thread, as is the next. */
void notices_collect(void);
/* Never 0. */
uint64_t notices_epoch(void);

/*
 * Watches the file, and every folder and link on the way to it. Blocks. False if a change could go
 * unnoticed, as one that another machine makes to a network's file system.
 */
bool notices_watch(const char *path);
