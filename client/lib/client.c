/*
 * A client is its settings and a pool of idle queues. A blocking call has a queue to itself, so
 * threads share nothing but the moment in which they take and return one.
 *
 * The process knows all its queues, so that the child of a fork() can close their sockets at once.
 * It could otherwise steal its parent's replies, or keep a dead parent's jobs running.
 */

#include <pthread.h>

#include "client/lib/queue.h"

/* An idle connection counts against its user's quota. */
#define MAX_IDLE_QUEUES 8

struct NvvmcClient {
    Arena arena;
    Settings settings;
    atomic_bool daemon_is_suspect;
    List pool;
    size_t pooled;
};

/* Guards `all_queues` and every client's pool. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List all_queues = {&all_queues, &all_queues};
static int fork_handlers_error;

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

static void disown_queues(void) {
    list_foreach (NvvmcQueue, queue, &all_queues, in_process)
        queue_disown(queue);
    unlock();
}

static void install_fork_handlers(void) {
    fork_handlers_error = pthread_atfork(lock, unlock, disown_queues);
}

const char *nvvmc_version(void) {
    return NVVMD_VERSION;
}

static int settings_init(Settings *settings, const char *socket, unsigned flags, Arena *arena) {
    int r = endpoint_init(&settings->endpoint, socket, !(flags & NVVMC_NO_START), arena);

    if (r == 0 && !socket)
        r = endpoint_init_fallback(&settings->fallback, &settings->endpoint, arena);
    return r ?: local_toolkit_init(&settings->toolkit, arena);
}

NvvmcClient *nvvmc_client_new(const char *socket_path, unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, install_fork_handlers);
    NvvmcClient *client = fork_handlers_error ? NULL : calloc(1, sizeof *client);
    if (!client)
        return NULL;

    list_init(&client->pool);
    if (settings_init(&client->settings, socket_path, flags, &client->arena) < 0) {
        nvvmc_client_free(client);
        return NULL;
    }
    return client;
}

NvvmcQueue *nvvmc_queue_new(NvvmcClient *client) {
    _cleanup_free_ NvvmcQueue *queue = client ? malloc(sizeof *queue) : NULL;

    if (!queue || queue_init(queue, &client->settings, &client->daemon_is_suspect) < 0)
        return NULL;

    lock();
    list_append(&all_queues, &queue->in_process);
    unlock();
    return TAKE_PTR(queue);
}

void nvvmc_queue_free(NvvmcQueue *queue) {
    if (!queue)
        return;

    lock();
    list_unlink(&queue->in_process);
    queue_deinit(queue);
    unlock();
    free(queue);
}

static NvvmcQueue *pool_take(NvvmcClient *client) {
    lock();
    NvvmcQueue *queue = list_first(&client->pool, NvvmcQueue, in_pool);
    if (queue) {
        list_unlink(&queue->in_pool);
        client->pooled--;
    }
    unlock();
    return queue;
}

static void pool_return(NvvmcClient *client, NvvmcQueue *queue) {
    lock();
    if (client->pooled < MAX_IDLE_QUEUES) {
        list_insert_before(client->pool.next, &TAKE_PTR(queue)->in_pool);
        client->pooled++;
    }
    unlock();
    nvvmc_queue_free(queue);
}

static void pool_empty(NvvmcClient *client) {
    for (NvvmcQueue *queue; (queue = pool_take(client));)
        nvvmc_queue_free(queue);
}

void nvvmc_client_free(NvvmcClient *client) {
    if (!client)
        return;
    pool_empty(client);
    arena_deinit(&client->arena);
    free(client);
}

/* Sends the command if there is one, else the request. */
static NvvmcReply *call_and_wait(NvvmcClient *client, const NvvmcRequest *request,
                                 const Frame *command) {
    NvvmcQueue *queue = client ? pool_take(client) ?: nvvmc_queue_new(client) : NULL;
    NvvmcReply *reply = reply_out_of_memory();

    if (!queue)
        return reply;

    if ((command ? queue_add_command(queue, command) : queue_add_compile(queue, request, NULL)) ==
        0)
        while (!(reply = queue_wait(queue)))
            pool_empty(client); /* our own idle connections may be what fills the quota */
    pool_return(client, queue);
    return reply;
}

NvvmcReply *nvvmc_compile(NvvmcClient *client, const NvvmcRequest *request) {
    return call_and_wait(client, request, NULL);
}

NvvmcReply *nvvmc_command(NvvmcClient *client, NvvmcCommand command, const char *json,
                          const struct iovec *blobs, size_t blob_count) {
    _cleanup_free_ Bytes *list = calloc(MAX(blob_count, 1), sizeof *list);

    if (!list)
        return reply_out_of_memory();
    for (size_t i = 0; i < blob_count; i++)
        list[i] = BYTES(blobs[i].iov_base, blobs[i].iov_len);

    return call_and_wait(client, NULL,
                         &(Frame){.type = (FrameType)command,
                                  .meta = bytes_of_string(json ?: ""),
                                  .blobs = {.items = list, .count = blob_count}});
}
