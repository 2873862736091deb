#include "daemon/engine/user.h"

#include <pwd.h>
#include <stdio.h>

#include "daemon/config/config.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

typedef struct NameLookup {
    User *user;
    char *name;
} NameLookup;

/* On a thread, since the user database may be across a network. */
static void look_up_name(void *context) {
    NameLookup *lookup = context;
    struct passwd entry, *found = NULL;
    char strings[4096];

    if (getpwuid_r(lookup->user->uid, &entry, strings, sizeof strings, &found) == 0 && found)
        lookup->name = strdup(found->pw_name);
}

static void on_name(void *context) {
    _cleanup_free_ NameLookup *lookup = context;

    lookup->user->name = lookup->name;
}

User *users_get(List *users, uid_t uid, uv_loop_t *loop) {
    list_foreach (User, user, users, link)
        if (user->uid == uid)
            return user;

    User *user = must_new(User);
    user->uid = uid;
    (void)snprintf(user->own_domain, DOMAIN_SIZE, DOMAIN_OF_USER, uid);
    list_init(&user->tagged_requests);
    share_init(&user->share);
    list_append(users, &user->link);

    NameLookup *lookup = must_new(NameLookup);
    lookup->user = user;
    offload(loop, look_up_name, on_name, lookup);
    return user;
}

void users_free(List *users) {
    list_foreach (User, user, users, link) {
        free(user->name);
        free(user);
    }
    list_init(users);
}
