#pragma once

/*
 * A remote store holds bytes by namespace and key, and is trusted with nothing. A Store is one
 * connection to it, for one thread, made when it is first needed. Calls block, for the time-out at
 * most; only looking up a host's name can take longer. They fail with
 *
 *   -ENOENT   it has no such entry             -EBADMSG    what it has is no entry
 *   -EROFS    it refuses to be written to      -EFBIG      it refuses this one, for its size
 *   -EPERM    it refuses to give this one      -EINVAL     it refuses to take this one
 *   -ETIMEDOUT, or any other errno: it is of no use at present
 */

#include "cache/key.h"
#include "cache/remote/aws.h"
#include "cache/remote/tls.h"

/* The most that a store is sent, or can make a thread hold. */
#define STORE_MAX_ENTRY (256 * MIB)
#define STORE_PROBLEM_SIZE 128
#define STORE_URL_GROUPS 8

typedef struct Store Store;
typedef struct StoreKind StoreKind;

typedef struct StoreConfig {
    Arena arena;
    const StoreKind *kind;
    const char *url;  /* without the user, and without a slash at its end */
    const char *user; /* this and the next two may be NULL */
    const char *secret, *ca_file;
    uint64_t timeout_ms;
    struct {
        const char *host, *port, *path, *database; /* a host and port, or a socket's path */
        SSL_CTX *tls;                              /* for rediss:// */
    } redis;
    struct {
        const char *scheme, *host, *path; /* of what holds the namespaces */
        AwsSettings aws;
    } s3;
} StoreConfig;

/* What one look at a step's lease and entry found. Each is empty if there is none. */
typedef struct StoreClaim {
    Buffer lease, entry;
    int refusal; /* -EROFS or -EINVAL, if the store would not take the offer */
} StoreClaim;

struct StoreKind {
    size_t size; /* of its struct, which starts with a Store */
    /* `location` is what follows "://" and the user. */
    int (*configure)(StoreConfig *config, const char *location, Buffer *problem);
    void (*disconnect)(Store *store);
    int (*get)(Store *store, const Address *address, Buffer *entry);
    int (*put)(Store *store, const Address *address, Bytes entry);

    /* The rest is NULL for a store without leases. */

    /* Makes a non-empty `offer` the lease if there is none, and then reads lease and entry. */
    int (*claim)(Store *store, const Address *address, Bytes offer, uint64_t duration_ms,
                 StoreClaim *claim);
    /* Replaces the lease `old`, or with no `next` ends it. -ENOENT if that is not the lease. */
    int (*swap_lease)(Store *store, const Address *address, Bytes old, Bytes next,
                      uint64_t duration_ms);
};

struct Store {
    const StoreConfig *config;
    char problem[STORE_PROBLEM_SIZE]; /* why the last call failed; never the server's own words */
};

extern const StoreKind redis_store, http_store, s3_store;

/* Fills a config that has only its time-out. `problem` repeats neither the URL nor the secret. */
int store_config_init(StoreConfig *config, const char *url, const char *secret_file,
                      const char *ca_file, Buffer *problem);
void store_config_deinit(StoreConfig *config);

Store *store_new(const StoreConfig *config);
void store_free(Store *store);

/* For the kinds: sets `groups` to what the pattern's groups took, or to NULL. */
bool store_match(const char *pattern, const char *text, const char *groups[STORE_URL_GROUPS],
                 Arena *arena);
/* Sets the problem, and returns `error`. */
_printf_(3, 4) int store_fail(Store *store, int error, const char *format, ...);
/* Nobody waits for an upload, so a large one gets more than the time-out. */
uint64_t store_upload_timeout_ms(const Store *store, size_t size);
