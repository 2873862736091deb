#include "daemon/remote/thread_pool.h"

#include "cache/thread.h"

struct ThreadPool {
    uv_async_t async;
    const StoreConfig *config;
    ThreadPoolReport *report;
    void *context;

    pthread_mutex_t lock; /* for the lists, the counts and `closed` */
    pthread_cond_t wake;
    List waiting, finished;
    size_t waiting_count, running_count;
    bool closed;

    size_t thread_count, max_threads;
    pthread_t threads[];
};

static RemoteOperation *pop(List *list) {
    RemoteOperation *operation = list_first(list, RemoteOperation, link);

    if (operation)
        list_unlink(&operation->link);
    return operation;
}

static RemoteOperation *take_operation(ThreadPool *pool) {
    LOCK(&pool->lock);

    while (!pool->closed && pool->waiting_count == 0)
        pthread_cond_wait(&pool->wake, &pool->lock);
    if (pool->closed)
        return NULL;
    pool->waiting_count--;
    pool->running_count++;
    return pop(&pool->waiting);
}

static void run_operation(RemoteOperation *operation, Store *store) {
    uint64_t start = now_usec();

    if (!store) {
        operation->result = -ENOMEM;
        return;
    }
    store->problem[0] = '\0';
    operation->result = operation->run(operation, store);
    operation->took_usec = now_usec() - start;
    memcpy(operation->problem, store->problem, sizeof(operation->problem));
}

/* False if the loop has gone meanwhile. */
static bool hand_back(ThreadPool *pool, RemoteOperation *operation) {
    LOCK(&pool->lock);

    list_append(&pool->finished, &operation->link);
    if (pool->closed)
        return false;
    pool->running_count--;
    uv_async_send(&pool->async);
    return true;
}

static void *serve(void *context) {
    ThreadPool *pool = context;
    Store *store = store_new(pool->config);

    for (RemoteOperation *operation; (operation = take_operation(pool));) {
        run_operation(operation, store);
        if (!hand_back(pool, operation))
            pause(); /* until the process ends, since this thread takes no signals */
    }
    store_free(store);
    return NULL;
}

static RemoteOperation *take_finished(ThreadPool *pool) {
    LOCK(&pool->lock);
    return pop(&pool->finished);
}

static void on_finished(uv_async_t *async) {
    ThreadPool *pool = container_of(async, ThreadPool, async);

    for (RemoteOperation *operation; !pool->closed && (operation = take_finished(pool));)
        pool->report(pool->context, operation);
}

ThreadPool *thread_pool_new(uv_loop_t *loop, const StoreConfig *config, size_t max_threads,
                            ThreadPoolReport *report, void *context) {
    _cleanup_free_ ThreadPool *pool = calloc(1, sizeof(*pool) + max_threads * sizeof(pthread_t));

    if (!pool || uv_async_init(loop, &pool->async, on_finished) < 0)
        return NULL;
    uv_unref((uv_handle_t *)&pool->async);
    pool->config = config;
    pool->report = report;
    pool->context = context;
    pool->max_threads = max_threads;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    list_init(&pool->waiting);
    list_init(&pool->finished);
    return TAKE_PTR(pool);
}

static void cancel_waiting(ThreadPool *pool) {
    for (RemoteOperation *operation; (operation = pop(&pool->waiting));) {
        operation->result = -ECANCELED;
        list_append(&pool->finished, &operation->link);
    }
    pool->waiting_count = 0;
    uv_async_send(&pool->async);
}

void thread_pool_cancel_waiting(ThreadPool *pool) {
    LOCK(&pool->lock);
    cancel_waiting(pool);
}

void thread_pool_send(ThreadPool *pool, RemoteOperation *operation) {
    LOCK(&pool->lock);

    operation->problem[0] = '\0';
    list_append(&pool->waiting, &operation->link);
    pool->waiting_count++;
    if (pool->waiting_count + pool->running_count > pool->thread_count &&
        pool->thread_count < pool->max_threads &&
        thread_start(&pool->threads[pool->thread_count], "nvvmd-remote", serve, pool) == 0)
        pool->thread_count++;
    if (pool->thread_count == 0)
        cancel_waiting(pool);
    pthread_cond_signal(&pool->wake);
}

static void on_closed(uv_handle_t *handle) {
    ThreadPool *pool = container_of(handle, ThreadPool, async);

    if (pool->running_count == 0)
        free(pool);
}

void thread_pool_close(ThreadPool *pool) {
    List unreported;

    if (!pool)
        return;
    list_init(&unreported);
    {
        LOCK(&pool->lock);
        cancel_waiting(pool);
        for (RemoteOperation *operation; (operation = pop(&pool->finished));)
            list_append(&unreported, &operation->link);
        pool->closed = true;
        pthread_cond_broadcast(&pool->wake);
    }
    for (size_t i = 0; i < pool->thread_count; i++)
        if (pool->running_count == 0)
            pthread_join(pool->threads[i], NULL);
        else
            pthread_detach(pool->threads[i]);
    for (RemoteOperation *operation; (operation = pop(&unreported));)
        pool->report(pool->context, operation);
    uv_close((uv_handle_t *)&pool->async, on_closed);
}
