#include "cache/remote/redis_link.h"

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

static int open_socket(const StoreConfig *config, Deadline deadline) {
    return config->redis.path
               ? socket_connect_unix(config->redis.path, deadline)
               : socket_connect_tcp(config->redis.host, config->redis.port, deadline);
}

static int send_commands(RedisLink *link, Bytes bytes) {
    for (Reader unsent = {.rest = bytes}; unsent.rest.size > 0;) {
        short events;
        ssize_t size = tls_write(link->tls, link->fd, unsent.rest, &events);
        int r = size == -EAGAIN ? socket_wait(link->fd, events, link->deadline) : (int)MIN(size, 0);

        reader_bytes(&unsent, (size_t)MAX(size, 0));
        if (r < 0)
            return r;
    }
    return 0;
}

static ssize_t receive(RedisLink *link, char *chunk, size_t size) {
    for (short events; now_usec() < link->deadline.usec;) {
        ssize_t r = tls_read(link->tls, link->fd, chunk, size, &events);

        if (r != -EAGAIN)
            return r;
        r = socket_wait(link->fd, events, link->deadline);
        if (r < 0)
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
    link->tls = config->redis.tls ? tls_new(config->redis.tls, link->fd, config->redis.host) : NULL;
    if (config->redis.tls && !link->tls)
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

    link->deadline = deadline_in(timeout_ms, -1);

    int r = attempt(link, batch);

    /* Servers and firewalls close idle connections. */
    return was_open && (r == -ECONNRESET || r == -EPIPE) ? attempt(link, batch) : r;
}
