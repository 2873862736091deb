#pragma once

/* What all of one user's connections share: quotas, a place in the queue, and counters. */

#include <uv.h>

#include "cache/key.h"
#include "daemon/engine/counters.h"
#include "daemon/engine/queue.h"
#include "daemon/util/quota.h"

/* Lives as long as the daemon, for its counters. */
typedef struct User {
    List link;
    uid_t uid;
    char own_domain[DOMAIN_SIZE]; /* for what is never shared, whatever the mode */
    char *name;                   /* NULL until it has been looked up */

    Quota connections, input, output, jobs;
    List tagged_requests; /* those that a newer one can supersede */
    bool is_walking_the_cache;
    Share share;
    Counters counters;
} User;

User *users_get(List *users, uid_t uid, uv_loop_t *loop);
void users_free(List *users);
