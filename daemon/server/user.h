#pragma once

/* Who is at the other end of a socket, and what all of that user's connections share. */

#include "daemon/config/config.h"
#include "daemon/engine/counters.h"
#include "daemon/engine/queue.h"
#include "daemon/util/quota.h"

typedef struct Identity {
    uid_t uid;
    bool allowed, administrator;
    char domain[DOMAIN_SIZE];
} Identity;

/* Lives as long as the daemon, for its counters. */
typedef struct User {
    List link;
    uid_t uid;
    char own_domain[DOMAIN_SIZE]; /* for what is never shared, whatever the mode */
    char *name;                   /* NULL until it has been looked up */

    Quota connections, input, output, jobs;
    bool is_walking_the_cache;
    Share share;
    Counters counters;
} User;

/* From the kernel's record of who connected, without asking the user database. */
int identity_of_peer(Identity *identity, int fd, const Config *config);

User *users_get(List *users, uid_t uid, uv_loop_t *loop);
void users_free(List *users);
