#include "cache/remote/redis_link.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "protocol/paths.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static void drop_replies(RedisBatch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        freeReplyObject(TAKE_PTR(batch->replies[i]));
}

void redis_batch_deinit(RedisBatch *batch) {
    drop_replies(batch);
    buffer_deinit(&batch->commands);
}

void redis_batch_add(RedisBatch *batch, const char *format, ...) {
    va_list arguments;
    char *command;

    va_start(arguments, format);

    int size = redisvFormatCommand(&command, format, arguments);

    va_end(arguments);
    if (size < 0) {
        batch->commands.failed = true;
        return;
    }
    buffer_add(&batch->commands, BYTES(command, (size_t)size));
    redisFreeCommand(command);
    batch->count++;
}

/* An error's text can repeat the command, password and all. Only these words are passed on. */
int redis_link_fail(RedisLink *link, int error, const char *command, const redisReply *reply) {
    static const char *const codes[] = {"OOM",      "NOAUTH",  "WRONGPASS", "NOPERM",
                                        "READONLY", "LOADING", "MISCONF",   "WRONGTYPE",
                                        "MOVED",    "BUSY",    "DENIED",    "ERR"};

    for (size_t i = 0; reply->type == REDIS_REPLY_ERROR && i < ARRAY_SIZE(codes); i++)
        if (startswith(reply->str, codes[i]))
            return store_fail(&link->store, error, "Redis refused %s with %s", command, codes[i]);
    return store_fail(&link->store, error, "Redis gave a strange answer to %s", command);
}

static int wait_until(int fd, short events, uint64_t deadline) {
    uint64_t now = now_usec();

    if (now >= deadline)
        return -ETIMEDOUT;

    int milliseconds = (int)MIN((deadline - now + 999) / 1000, INT32_MAX);
    int ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, milliseconds);

    if (ready < 0)
        return -errno;
    return ready > 0 ? 0 : -ETIMEDOUT;
}

static int connect_to(const struct sockaddr *address, socklen_t size, uint64_t deadline) {
    _cleanup_close_ int fd =
        socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int error = 0;

    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS))
        return errno == ENOENT ? -ECONNREFUSED : -errno;

    int r = wait_until(fd, POLLOUT, deadline);

    if (r < 0)
        return r;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return error ? -error : TAKE_FD(fd);
}

static int open_socket(const StoreConfig *config, uint64_t deadline) {
    if (config->redis.path) {
        struct sockaddr_un address;

        return socket_address(&address, config->redis.path)
                   ?: connect_to((struct sockaddr *)&address, sizeof(address), deadline);
    }

    _cleanup_(freeaddrinfop) struct addrinfo *addresses = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int fd = -EHOSTUNREACH;

    if (getaddrinfo(config->redis.host, config->redis.port, &hints, &addresses) != 0)
        return -ENXIO;
    for (const struct addrinfo *next = addresses; next && fd < 0; next = next->ai_next)
        fd = connect_to(next->ai_addr, next->ai_addrlen, deadline);
    return fd;
}

static int send_commands(RedisLink *link, Bytes bytes) {
    for (Reader unsent = {.rest = bytes}; unsent.rest.size > 0;) {
        short events;
        ssize_t size = tls_write(link->tls, link->fd, unsent.rest, &events);
        int r = size == -EAGAIN ? wait_until(link->fd, events, link->deadline) : (int)MIN(size, 0);

        reader_bytes(&unsent, (size_t)MAX(size, 0));
        if (r < 0)
            return r;
    }
    return 0;
}

static ssize_t receive(RedisLink *link, char *chunk, size_t size) {
    for (short events; now_usec() < link->deadline;) {
        ssize_t r = tls_read(link->tls, link->fd, chunk, size, &events);

        if (r != -EAGAIN || (r = wait_until(link->fd, events, link->deadline)) < 0)
            return r;
    }
    return -ETIMEDOUT;
}

static int receive_reply(RedisLink *link, redisReply **reply) {
    char chunk[64 * KIB];

    for (size_t total = 0; total < STORE_MAX_ENTRY + sizeof(chunk);) {
        if (redisReaderGetReply(link->reader, (void **)reply) != REDIS_OK)
            return -EPROTO;
        if (*reply)
            return 0;

        ssize_t size = receive(link, chunk, sizeof(chunk));

        if (size < 0)
            return (int)size;
        if (redisReaderFeed(link->reader, chunk, (size_t)size) != REDIS_OK)
            return -ENOMEM;
        total += (size_t)size;
    }
    return -EMSGSIZE;
}

static int exchange(RedisLink *link, RedisBatch *batch) {
    int r = batch->commands.failed ? -ENOMEM : send_commands(link, buffer_bytes(&batch->commands));

    drop_replies(batch);
    for (size_t i = 0; r == 0 && i < batch->count; i++)
        r = receive_reply(link, &batch->replies[i]);
    return r < 0 ? store_fail(&link->store, r, "%s", tls_problem(link->tls, r)) : 0;
}

static int log_in(RedisLink *link) {
    const StoreConfig *config = link->store.config;
    _cleanup_(redis_batch_deinit) RedisBatch batch = {0};

    if (config->user)
        redis_batch_add(&batch, "AUTH %s %s", config->user, config->secret);
    else if (config->secret)
        redis_batch_add(&batch, "AUTH %s", config->secret);
    if (config->redis.database)
        redis_batch_add(&batch, "SELECT %s", config->redis.database);

    int r = exchange(link, &batch);

    for (size_t i = 0; r == 0 && i < batch.count; i++)
        if (batch.replies[i]->type != REDIS_REPLY_STATUS)
            r = redis_link_fail(link, -EACCES, i == 0 && config->secret ? "AUTH" : "SELECT",
                                batch.replies[i]);
    return r;
}

/* No command here gives an array, and hiredis would allocate whatever length one claims. */
#if HIREDIS_MAJOR < 1
static void *refuse_array(const redisReadTask *task, int length) {
#else
static void *refuse_array(const redisReadTask *task, size_t length) {
#endif
    (void)task, (void)length;
    return NULL;
}

static int link_open(RedisLink *link) {
    const StoreConfig *config = link->store.config;
    _cleanup_close_ int fd = open_socket(config, link->deadline);

    if (fd < 0)
        return store_fail(&link->store, fd, "cannot connect: %s", strerror(-fd));
    link->reader = redisReaderCreate();
    if (!link->reader)
        return store_fail(&link->store, -ENOMEM, "%s", strerror(ENOMEM));
    link->functions = *link->reader->fn;
    link->functions.createArray = refuse_array;
    link->reader->fn = &link->functions;
    link->fd = TAKE_FD(fd);
    if (config->redis.tls &&
        !(link->tls = tls_new(config->redis.tls, link->fd, config->redis.host)))
        return store_fail(&link->store, -ENOMEM, "%s", strerror(ENOMEM));
    return log_in(link);
}

void redis_link_close(RedisLink *link) {
    if (!link->reader)
        return;
    redisReaderFree(TAKE_PTR(link->reader));
    SSL_free(TAKE_PTR(link->tls));
    close(link->fd);
}

static int attempt(RedisLink *link, RedisBatch *batch) {
    int r = link->reader ? 0 : link_open(link);

    if (r == 0)
        r = exchange(link, batch);
    if (r < 0)
        redis_link_close(link);
    return r;
}

int redis_link_run(RedisLink *link, RedisBatch *batch, uint64_t timeout_ms) {
    bool was_open = link->reader != NULL;

    link->deadline = now_usec() + timeout_ms * 1000;

    int r = attempt(link, batch);

    /* Servers and firewalls close idle connections. */
    return was_open && (r == -ECONNRESET || r == -EPIPE) ? attempt(link, batch) : r;
}
