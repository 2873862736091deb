#pragma once

/* What a worker's death means for its job, and the memory of inputs that keep causing one. */

#include "daemon/daemon.h"
#include "daemon/server/user.h"

typedef struct Deaths {
    unsigned faults, others;
} Deaths;

/* Counts the death. Returns the job's sealed failure, or NULL if it deserves another try. */
Blob *crash_judge(Deaths *deaths, Step step, const Outcome *outcome);

/* For one user and for a while, and never on disk: a crash may not be the input's fault after all.
 */
void crash_remember(Daemon *daemon, const User *user, const Digest *key, const Blob *failure);
Blob *crash_recall(Daemon *daemon, const User *user, const Digest *key);
