#pragma once

/*
 * What the remote tier's files share. All of it belongs to the loop: an operation's `run` reads
 * only the settings and keys, which never change, and its own operation.
 */

#include "daemon/remote/remote.h"
#include "daemon/remote/thread_pool.h"
#include "daemon/util/log.h"

typedef struct RemoteCounters {
    uint64_t hits, misses, rejected, untrusted;
    uint64_t uploads, uploads_dropped, uploads_queued;
    uint64_t leases, waits;
    uint64_t errors, timeouts;
} RemoteCounters;

typedef struct RemoteHealth {
    bool down; /* until a probe gets an answer */
    uv_timer_t probe_timer;
    RemoteOperation probe;
    uint64_t rest_ms;                         /* the last rest's length; 0 after a success */
    uint64_t write_rest_ms, writable_at_ms;   /* the same for a store that only refuses writes */
    unsigned refused_reads, refused_writes;   /* of single entries, in a row */
    unsigned bad_entries;                     /* forged or damaged entries in a row */
    uint64_t fetch_usec[3], last_fetch_at_ms; /* the latest fetches */
    char last_error[STORE_PROBLEM_SIZE];
} RemoteHealth;

struct Remote {
    uv_loop_t *loop;
    size_t references; /* the daemon's, and one for each timer, operation and lease */
    Keyring *keyring;
    StoreConfig store; /* without a kind if there is no URL */
    bool read_only;
    uint64_t lease_ms;

    /* Apart, so that uploads hold up no fetch, and neither lets a lease expire. */
    ThreadPool *fetchers, *uploaders, *renewers;
    size_t operations;
    uint64_t upload_bytes;

    List calls; /* unanswered, the oldest first */
    List leases;
    uv_timer_t call_timer, lease_timer, close_timer;
    bool closing, closed;

    RemoteHealth health;
    RemoteCounters counters;
};

/* remote.c */
Remote *remote_ref(Remote *remote);
void remote_unref(Remote *remote);
void remote_send(Remote *remote, ThreadPool *threads, RemoteOperation *operation);

/* health.c */
/* Blocks. Whether the store says that it has nothing at an address that is never used. */
int remote_probe(Store *store, const Address *address);
void remote_note_result(Remote *remote, const RemoteOperation *operation);
void remote_note_failure(Remote *remote, const Address *address, int error, const char *problem);
void remote_note_fetch(Remote *remote, const RemoteOperation *operation, bool was_bad);
void remote_note_write(Remote *remote);
bool remote_takes_writes(const Remote *remote);

/* lease.c: takes over the lease's text. */
RemoteLease *remote_lease_new(Remote *remote, const Address *address, Buffer *text);
