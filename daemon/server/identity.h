#pragma once

/* Who is at the other end of a socket, and what they may do. */

#include "daemon/config/config.h"

typedef struct Identity {
    uid_t uid;
    bool allowed, administrator;
    char domain[DOMAIN_SIZE];
} Identity;

/* From the kernel's record of who connected, without asking the user database. */
int identity_of_peer(Identity *identity, int fd, const Config *config);
