#pragma once

/*
 * The remote tier as the loop sees it. Its threads talk to the store and check signatures, and
 * every call here returns at once. Trouble of any kind reads as a miss.
 */

#include <cjson/cJSON.h>
#include <uv.h>

#include "cache/blob.h"
#include "cache/remote/keyring.h"
#include "daemon/config/config.h"

bool remote_config_equal(const RemoteConfig *a, const RemoteConfig *b);
/* An entry's address outside this machine. */
Address remote_address(const char *space, const Digest *key);

typedef struct Remote Remote;
typedef struct RemoteCall RemoteCall;
typedef struct RemoteLease RemoteLease;

typedef struct RemoteAnswer {
    Blob *value;        /* found; the callback borrows it */
    RemoteLease *lease; /* ours to compile; renewed until it is published or released */
    bool held;          /* another daemon is compiling it: ask again soon */
} RemoteAnswer;

typedef void RemoteCallback(void *context, RemoteAnswer answer);

/* Reads the key and secret files, but does not connect. On failure `problem` says why. */
int remote_new(Remote **result, uv_loop_t *loop, const RemoteConfig *config, Buffer *problem);
/*
 * Blocks: reads the same files, and asks the store once. -EHOSTUNREACH if it is the store that
 * fails. `problem` says why.
 */
int remote_try(const RemoteConfig *config, const char *space, Buffer *problem);
/* Only from here on does it keep the loop alive, for the one time-out that uploads get to finish.
 */
void remote_close(Remote *remote);

/* It lives as long as the remote. */
const Keyring *remote_keyring(const Remote *remote);

/* Not while the store rests after a failure, nor for work quicker than a fetch. 0: time unknown. */
bool remote_worth_asking(const Remote *remote, uint64_t expected_usec);
bool remote_has_leases(const Remote *remote);

/* With `claim`, a miss also tries to take the lease. The callback runs later, on the loop. */
RemoteCall *remote_fetch(Remote *remote, const char *space, const Digest *key, bool claim,
                         RemoteCallback *callback, void *context);
/* The callback will not run. */
void remote_call_cancel(RemoteCall *call);
/* Queues an upload, unless the store is read-only or the queue is full. Then ends `lease`. */
void remote_publish(Remote *remote, const char *space, const Digest *key, Blob *value,
                    RemoteLease *lease);
/* Takes NULL. */
void remote_lease_release(RemoteLease *lease);

cJSON *remote_stats(const Remote *remote);
