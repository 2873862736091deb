#include "daemon/remote/thread_pool.h"

#include "cache/thread.h"

struct Crew {
    uv_async_t async;
    const StoreConfig *config;
    CrewReport *report;
    void *context;

    pthread_mutex_t lock; /* for the lists, the counts and `closed` */
    pthread_cond_t wake;
    List waiting, finished;
    size_t waiting_count, running_count;
    bool closed;

    size_t thread_count, max_threads;
    pthread_t threads[];
};

static Errand *pop(List *list) {
    Errand *errand = list_first(list, Errand, link);

    if (errand)
        list_unlink(&errand->link);
    return errand;
}

static Errand *take_errand(Crew *crew) {
    LOCK(&crew->lock);

    while (!crew->closed && crew->waiting_count == 0)
        pthread_cond_wait(&crew->wake, &crew->lock);
    if (crew->closed)
        return NULL;
    crew->waiting_count--;
    crew->running_count++;
    return pop(&crew->waiting);
}

static void run_errand(Errand *errand, Store *store) {
    uint64_t start = now_usec();

    if (!store) {
        errand->result = -ENOMEM;
        return;
    }
    store->problem[0] = '\0';
    errand->result = errand->run(errand, store);
    errand->took_usec = now_usec() - start;
    memcpy(errand->problem, store->problem, sizeof(errand->problem));
}

/* False if the loop has gone meanwhile. */
static bool hand_back(Crew *crew, Errand *errand) {
    LOCK(&crew->lock);

    list_append(&crew->finished, &errand->link);
    if (crew->closed)
        return false;
    crew->running_count--;
    uv_async_send(&crew->async);
    return true;
}

static void *serve(void *context) {
    Crew *crew = context;
    Store *store = store_new(crew->config);

    for (Errand *errand; (errand = take_errand(crew));) {
        run_errand(errand, store);
        if (!hand_back(crew, errand))
            pause(); /* until the process ends, since this thread takes no signals */
    }
    store_free(store);
    return NULL;
}

static Errand *take_finished(Crew *crew) {
    LOCK(&crew->lock);
    return pop(&crew->finished);
}

static void on_finished(uv_async_t *async) {
    Crew *crew = container_of(async, Crew, async);

    for (Errand *errand; !crew->closed && (errand = take_finished(crew));)
        crew->report(crew->context, errand);
}

Crew *crew_new(uv_loop_t *loop, const StoreConfig *config, size_t max_threads, CrewReport *report,
               void *context) {
    _cleanup_free_ Crew *crew = calloc(1, sizeof(*crew) + max_threads * sizeof(pthread_t));

    if (!crew || uv_async_init(loop, &crew->async, on_finished) < 0)
        return NULL;
    uv_unref((uv_handle_t *)&crew->async);
    crew->config = config;
    crew->report = report;
    crew->context = context;
    crew->max_threads = max_threads;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->wake, NULL);
    list_init(&crew->waiting);
    list_init(&crew->finished);
    return TAKE_PTR(crew);
}

static void cancel_waiting(Crew *crew) {
    for (Errand *errand; (errand = pop(&crew->waiting));) {
        errand->result = -ECANCELED;
        list_append(&crew->finished, &errand->link);
    }
    crew->waiting_count = 0;
    uv_async_send(&crew->async);
}

void crew_cancel_waiting(Crew *crew) {
    LOCK(&crew->lock);
    cancel_waiting(crew);
}

void crew_send(Crew *crew, Errand *errand) {
    LOCK(&crew->lock);

    errand->problem[0] = '\0';
    list_append(&crew->waiting, &errand->link);
    crew->waiting_count++;
    if (crew->waiting_count + crew->running_count > crew->thread_count &&
        crew->thread_count < crew->max_threads &&
        thread_start(&crew->threads[crew->thread_count], "nvvmd-remote", serve, crew) == 0)
        crew->thread_count++;
    if (crew->thread_count == 0)
        cancel_waiting(crew);
    pthread_cond_signal(&crew->wake);
}

static void on_closed(uv_handle_t *handle) {
    Crew *crew = container_of(handle, Crew, async);

    if (crew->running_count == 0)
        free(crew);
}

void crew_close(Crew *crew) {
    List unreported;

    if (!crew)
        return;
    list_init(&unreported);
    {
        LOCK(&crew->lock);
        cancel_waiting(crew);
        for (Errand *errand; (errand = pop(&crew->finished));)
            list_append(&unreported, &errand->link);
        crew->closed = true;
        pthread_cond_broadcast(&crew->wake);
    }
    for (size_t i = 0; i < crew->thread_count; i++)
        if (crew->running_count == 0)
            pthread_join(crew->threads[i], NULL);
        else
            pthread_detach(crew->threads[i]);
    for (Errand *errand; (errand = pop(&unreported));)
        crew->report(crew->context, errand);
    uv_close((uv_handle_t *)&crew->async, on_closed);
}
