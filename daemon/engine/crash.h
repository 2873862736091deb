#pragma once

/* What a worker's death means for its job, and the memory of inputs that keep causing one. */

#include "daemon/engine/engine.h"
#include "daemon/engine/user.h"

typedef struct Deaths {
    unsigned faults, others;
} Deaths;

/* Counts the death. Returns the job's failure in the stored form, or NULL if it deserves another
 * try. */
Blob *crash_judge(Deaths *deaths, Step step, const JobOutcome *outcome);

/* For one user, for a while and never on disk: the input may not be at fault after all. */
void crash_remember(Engine *engine, const User *user, const Digest *key, const Blob *failure);
Blob *crash_recall(Engine *engine, const User *user, const Digest *key);
