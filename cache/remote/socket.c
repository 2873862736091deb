#include "cache/remote/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "protocol/paths.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int socket_wait(int fd, short events, Deadline deadline) {
    struct pollfd fds[] = {{fd, events}, {deadline.cancel_fd, POLLIN}};
    uint64_t now = now_usec();

    if (now >= deadline.usec)
        return -ETIMEDOUT;

    int ready = poll(fds, ARRAY_SIZE(fds), (int)MIN(howmany(deadline.usec - now, 1000), INT32_MAX));

    if (ready < 0)
        return -errno;
    return fds[1].revents ? -ECANCELED : ready > 0 ? 0 : -ETIMEDOUT;
}

static int connect_to(const struct sockaddr *address, socklen_t size, Deadline deadline) {
    _cleanup_close_ int fd =
        socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int error = 0;

    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS))
        return errno == ENOENT ? -ECONNREFUSED : -errno;

    int r = socket_wait(fd, POLLOUT, deadline);

    if (r < 0)
        return r;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return error ? -error : TAKE_FD(fd);
}

int socket_connect_unix(const char *path, Deadline deadline) {
    struct sockaddr_un address;

    return socket_address(&address, path)
               ?: connect_to((struct sockaddr *)&address, sizeof(address), deadline);
}

int socket_connect_tcp(const char *host, const char *port, Deadline deadline) {
    _cleanup_(freeaddrinfop) struct addrinfo *addresses = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int fd = -EHOSTUNREACH;

    if (getaddrinfo(host, port, &hints, &addresses) != 0)
        return -ENXIO;
    for (const struct addrinfo *next = addresses; next && fd < 0; next = next->ai_next)
        fd = connect_to(next->ai_addr, next->ai_addrlen, deadline);
    return fd;
}
