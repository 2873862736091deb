#include "client/lib/endpoint.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/socket.h>

#include "client/lib/replace.h"
#include "client/lib/start.h"
#include "protocol/paths.h"

#define DEFAULT_TIMEOUT_SECONDS 10
#define LONGEST_TIMEOUT_SECONDS 1000000

uint64_t endpoint_timeout_usec(void) {
    const char *text = getenv("NVVMD_TIMEOUT") ?: "";
    char *end;
    unsigned long seconds = strtoul(text, &end, 10);

    if (end == text || *end)
        seconds = DEFAULT_TIMEOUT_SECONDS;
    return MIN(seconds ?: ULONG_MAX, LONGEST_TIMEOUT_SECONDS) * UINT64_C(1000000);
}

int endpoint_init(Endpoint *endpoint, const char *socket, bool may_start, Arena *arena) {
    const char *no_start = getenv("NVVMD_NO_START") ?: "";

    *endpoint = (Endpoint){
        .socket = socket ? path_make_absolute(socket, arena) : path_of_private_socket(arena),
        .system_first = !socket && !*(getenv("NVVMD_SOCKET") ?: ""),
        .timeout_usec = endpoint_timeout_usec(),
    };
    if (!endpoint->socket)
        return -ENOMEM;

    endpoint->may_start = may_start && (!*no_start || streq(no_start, "0"));
    return 0;
}

int endpoint_init_fallback(Endpoint *fallback, const Endpoint *endpoint, Arena *arena) {
    *fallback = *endpoint;
    fallback->system_first = false;
    fallback->socket = path_of_default_socket(arena);
    return fallback->socket ? 0 : -ENOMEM;
}

static bool is_trusted(uid_t uid) {
    struct passwd entry, *account = NULL;
    char strings[4 * KIB];

    if (uid == 0 || uid == geteuid())
        return true;
    getpwnam_r(SERVICE_ACCOUNT, &entry, strings, sizeof strings, &account);
    return account && account->pw_uid == uid;
}

/* Takes the outcome of socket_dial(), and lets only a trusted peer's socket through. */
static int vet(int dialled, const char *path, struct ucred *peer, Buffer *problem) {
    _cleanup_close_ int fd = dialled;

    if (fd >= 0 && (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) < 0 ||
                    fcntl(fd, F_SETFL, 0) < 0))
        dialled = -errno;
    if (dialled < 0) {
        buffer_printf(problem, "cannot connect to %s: %s", path,
                      dialled == -ENAMETOOLONG ? "a socket's path has at most 107 bytes"
                                               : strerror(-dialled));
        return dialled;
    }

    if (!is_trusted(peer->uid)) {
        buffer_printf(problem,
                      "%s is served by uid %u, who is not you, root or the " SERVICE_ACCOUNT
                      " account; nothing was sent",
                      path, peer->uid);
        return -EPERM;
    }
    return TAKE_FD(fd);
}

static int start_and_vet(const Endpoint *endpoint, struct ucred *peer, Buffer *problem) {
    int fd = daemon_start(endpoint->socket, endpoint->timeout_usec, problem);

    return fd < 0 ? fd : vet(fd, endpoint->socket, peer, problem);
}

static int connect_or_start(const Endpoint *endpoint, Buffer *problem) {
    const char *path = endpoint->socket;
    bool may_start = endpoint->may_start && !streq(path, SYSTEM_SOCKET_PATH);
    struct ucred peer = {0};

    int fd = socket_dial(path);
    if (fd == -ENOENT && may_start)
        return start_and_vet(endpoint, &peer, problem);
    if (fd == -ENOENT) {
        buffer_printf(problem, NO_DAEMON_IS_RUNNING " at %s", path);
        return fd;
    }

    fd = vet(fd, path, &peer, problem);
    if (fd < 0 || !may_start || peer.uid != geteuid() || !daemon_needs_replacing(path, peer.pid) ||
        !daemon_dismiss(fd))
        return fd;

    close(fd);
    fd = start_and_vet(endpoint, &peer, problem);
    if (fd >= 0)
        daemon_accept_successor(path, peer.pid);
    return fd;
}

int endpoint_connect(const Endpoint *endpoint, const char **path, Buffer *problem) {
    if (endpoint->system_first) {
        int fd = socket_dial(SYSTEM_SOCKET_PATH);

        *path = SYSTEM_SOCKET_PATH;
        if (fd >= 0 || fd == -EAGAIN)
            return vet(fd, *path, &(struct ucred){0}, problem);
    }

    *path = endpoint->socket;
    return connect_or_start(endpoint, problem);
}
