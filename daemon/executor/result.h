#pragma once

/*
 * What a step gave. The cache stores it with the digest of each blob, so that the keys of
 * the steps after it cost no hashing:
 *
 *   stored := RESULT-frame digest{blob_count} worker_usec:u64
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
    Blob *stored;
    Step step;
    JobResult meta;
    Artifact log;
    Artifacts outputs;
    uint64_t worker_usec;
} Result;

/* Judges what a worker sent for a step. Fills in `meta`; -EBADMSG if it cannot be believed. */
int result_check(Bytes frame, Step step, JobResult *meta, Arena *arena);
/* Makes the stored form, on any thread. NULL without memory. */
Blob *result_encode(Bytes frame, uint64_t worker_usec);
/* NULL if it is not a stored result of that step. */
Result *result_open(Blob *stored, Step step);

/* A failure that the daemon found itself, in the stored form. */
Blob *result_encode_failure(const JobResult *meta, Bytes log);

/* By its name in the table of steps. The result must be a success that has outputs. */
const Artifact *result_output(const Result *result, const char *name);

Result *result_ref(Result *result);
/* Takes NULL. */
void result_unref(Result *result);

/* Whether the same job would end in the same way again, so that it may be stored. */
bool status_is_cacheable(Status status);

DEFINE_CLEANUP(Result *, result_unref)
