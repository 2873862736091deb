#include "daemon/server/identity.h"

#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>

typedef struct Peer {
    uid_t uid;
    const gid_t *groups;
    size_t group_count;
} Peer;

static bool ids_contain(const Ids *ids, id_t id) {
    array_foreach (listed, ids)
        if (*listed == id)
            return true;
    return false;
}

static const id_t *first_group_of(const Peer *peer, const Ids *groups) {
    array_foreach (group, groups)
        for (size_t i = 0; i < peer->group_count; i++)
            if (peer->groups[i] == *group)
                return group;
    return NULL;
}

static bool is_allowed(const Peer *peer, const Config *config) {
    if (config->allow_users.count == 0 && config->allow_groups.count == 0)
        return true;
    return ids_contain(&config->allow_users, peer->uid) ||
           first_group_of(peer, &config->allow_groups);
}

static Identity identify(const Peer *peer, const Config *config) {
    bool is_owner = peer->uid == geteuid();
    const id_t *group = first_group_of(peer, &config->share_groups);
    Identity identity = {
        .uid = peer->uid,
        .administrator = is_owner || peer->uid == 0 || ids_contain(&config->admin_users, peer->uid),
    };

    identity.allowed =
        is_owner || (config->shared && (identity.administrator || is_allowed(peer, config)));
    if (config->sharing == SHARING_ALL)
        stpcpy(identity.domain, DOMAIN_OF_ALL);
    else if (config->sharing == SHARING_GROUP && group)
        (void)snprintf(identity.domain, DOMAIN_SIZE, DOMAIN_OF_GROUP, *group);
    else
        (void)snprintf(identity.domain, DOMAIN_SIZE, DOMAIN_OF_USER, peer->uid);
    return identity;
}

int identity_of_peer(Identity *identity, int fd, const Config *config) {
    static gid_t groups[1 + NGROUPS_MAX];
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return -errno;

    groups[0] = credentials.gid;
    size = config->shared ? sizeof groups - sizeof groups[0] : 0;
    if (config->shared && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        return -errno;

    *identity = identify(&(Peer){credentials.uid, groups, 1 + size / sizeof groups[0]}, config);
    return 0;
}
