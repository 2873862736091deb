#pragma once

/* The daemon's settings, from its INI file and then its flags. docs/daemon.md lists them. */

#include "cache/key.h"
#include "daemon/config/flags.h"
#include "protocol/job.h"

typedef enum Sharing { SHARING_USER, SHARING_GROUP, SHARING_ALL } Sharing;

extern const char *const sharing_names[];

typedef struct NamedValue {
    const char *name, *value;
} NamedValue;

typedef ARRAY(NamedValue) NamedValues;
typedef ARRAY(id_t) Ids;

typedef struct RemoteConfig {
    const char *url; /* NULL: keys only, for export and import */
    const char *key_file, *secret_file, *ca_file;
    Strings trusted_keys;
    bool read_only;
    uint64_t timeout_ms, lease_ms;
} RemoteConfig;

typedef struct FarmConfig {
    const char *url; /* NULL: there is none */
    const char *instance, *token_file, *ca_file, *certificate_file, *key_file;
    Strings platform; /* NAME=VALUE */
    /* A reload can change these. */
    Strings domains;
    uint64_t actions, timeout_ms;
} FarmConfig;

/* The names of the trust domains. */
#define DOMAIN_OF_USER "user-%u"
#define DOMAIN_OF_GROUP "group-%u"
#define DOMAIN_OF_ALL "all"

/* Sizes take K, M, G or T. Times take ms, s, m or h. Lists are split at spaces and commas. */
typedef struct Config {
    Arena arena;

    /* [daemon] */
    const char *socket;            /* --socket */
    bool shared;                   /* --shared, and implied by --sharing: serves other users */
    Sharing sharing;               /* --sharing */
    Ids share_groups;              /* under `group`, the first that a user is in is the domain */
    Ids allow_users, allow_groups; /* both empty: everyone */
    Ids admin_users;               /* besides root and the daemon's own user */
    uint64_t idle_exit_ms;         /* idle_exit, --idle-exit; 0: never */
    uint64_t drain_ms;             /* drain_timeout */
    bool log_requests;             /* --verbose */

    /* [cache] */
    const char *cache_dir; /* dir, --cache-dir */
    uint64_t memory_size, memory_entries, disk_size, disk_entries;

    /* [workers] */
    uint64_t workers;        /* count, --workers */
    uint64_t job_timeout_ms; /* timeout */
    uint64_t worker_memory;  /* memory */
    uint64_t worker_output;  /* output */
    uint64_t recycle_jobs, recycle_memory;
    bool sandbox;            /* --no-sandbox clears it */
    bool driver;             /* lets a shared daemon use the GPU driver */
    uint64_t driver_idle_ms; /* driver_idle */

    /* [limits]: all but the first three are per user */
    uint64_t request_size;
    uint64_t stall_ms;        /* stall_timeout */
    uint64_t file_timeout_ms; /* file_timeout */
    uint64_t connections, input_size, output_size, queued_jobs, cache_size;
    uint64_t crash_memory_ms; /* crash_memory */

    /* [toolkits] NAME = ROOT. The first is the default; if none is set, the one found, if any. */
    NamedValues toolkits;
    bool lists_toolkits;

    /* [remote] url, key, secret, ca, trust, read_only, timeout, lease; each also --remote[-KEY] */
    RemoteConfig remote;
    const char *remote_namespace; /* namespace: a private daemon's */
    /* [namespaces] NAMESPACE = user:NAME, group:NAME or all. Here, `value` is the domain. */
    NamedValues namespaces;

    /* [executor]; each also --executor[-KEY] */
    FarmConfig farm;
} Config;

/* The INI file, then the flags over it. On failure `problem` says why, with the file and line. */
int config_load(Config **config, const Flags *flags, Buffer *problem);
/* Takes NULL. */
void config_free(Config *config);

/* Under which name a domain's results may leave the machine, or NULL if they may not. */
const char *config_namespace_of(const Config *config, const char *domain);

DEFINE_CLEANUP(Config *, config_free)
