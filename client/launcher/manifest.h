#pragma once

/*
 * A manifest finds the result of a command without running it. Under the command's key it lists the
 * last few results, each with its dependencies, and the first whose dependencies hold is a hit.
 * Manifests and results are records in the daemon. A result's key is its hash.
 *
 *   manifest := (size:u32 variant)*, newest first
 *   variant  := hash-of-dependencies hash-of-result dependencies
 *   result   := a frame with the blobs: standard output, standard error, files
 */

#include "client/launcher/dependencies.h"

typedef struct CommandResult {
    Messages messages;
    BytesList files;
} CommandResult;

typedef struct Manifest {
    Dependencies dependencies; /* of the hit; after a miss, the caller adds those of its run */
    Bytes key;
    bool is_shared; /* through the remote store */
    BytesList variants;
    const char *change; /* after a miss: since the newest variant, or NULL if there is none */
} Manifest;

/* The key is a list of words. The first says what kind of command it is. */
void manifest_init(Manifest *manifest, Session *session, Environment environment, Strings key);
/* 1 for a hit, 0 for a miss. */
int manifest_find(Manifest *manifest, CommandResult *result);
/* After a miss. Does nothing if the dependencies turn out to be uncheckable. */
void manifest_store(Manifest *manifest, const CommandResult *result);

/* The words with a NUL after each, behind the version of the launcher's formats. */
Bytes record_key(Session *session, Strings words);
