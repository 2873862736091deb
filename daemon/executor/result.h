#pragma once

/*
 * What a step gave. The cache stores it sealed, with the digest of each blob, so that the keys of
 * the steps after it cost no hashing:
 *
 *   sealed := RESULT-frame digest{blob_count} worker_usec:u64
 */

#include "cache/blob.h"
#include "cache/key.h"
#include "protocol/job.h"

/* Bytes that can be a step's input: a request's, or an earlier step's output. */
typedef struct Artifact {
    Input input;
    Digest digest;
    Blob *owner;
} Artifact;

typedef ARRAY(Artifact) Artifacts;

typedef struct Result {
    size_t references;
    Arena arena;
    Blob *sealed;
    JobResult meta;
    Artifact log;
    Artifacts outputs;
    uint64_t worker_usec;
} Result;

/* Judges what a worker sent for a step. Fills in `meta`; -EBADMSG if it cannot be believed. */
int result_check(Bytes frame, Step step, JobResult *meta, Arena *arena);
/* Any thread. NULL without memory. */
Blob *result_seal(Bytes frame, uint64_t worker_usec);
/* NULL if it is not a sealed result of that step. */
Result *result_open(Blob *sealed, Step step);

/* A failure that the daemon found itself, sealed. */
Blob *result_seal_failure(const JobResult *meta, Bytes log);

Result *result_ref(Result *result);
/* Takes NULL. */
void result_unref(Result *result);

/* Whether the same job would end in the same way again, so that it may be stored. */
bool status_is_lasting(Status status);

DEFINE_CLEANUP(Result *, result_unref)
