#include <stdatomic.h>

#include "cache/thread.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"
#include "protocol/base/list.h"

/* Looks are counted rather than time, which also passes while the whole daemon is stopped. */
#define LOOKS_PER_TIMEOUT 10

typedef struct Run {
    List link;
    RiskyWork work;
    void *context;
    uv_async_t finished;
    uv_timer_t look;

    _Atomic clockid_t clock; /* of its thread, once it has one */
    uint64_t cpu_nsec;
    unsigned idle_looks;
} Run;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    List waiting;
    size_t spare; /* idle threads that no waiting run has a claim to */
} threads = {
    PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {&threads.waiting, &threads.waiting}};

static Run *take_run(void) {
    LOCK(&threads.mutex);
    while (list_is_empty(&threads.waiting))
        pthread_cond_wait(&threads.has_work, &threads.mutex);

    Run *run = container_of(threads.waiting.next, Run, link);
    list_unlink(&run->link);
    return run;
}

static void hand_back(Run *run) {
    LOCK(&threads.mutex);
    threads.spare++;
    uv_async_send(&run->finished);
}

static void *serve_runs(void *unused) {
    clockid_t clock = 0;

    pthread_getcpuclockid(pthread_self(), &clock);
    for (;;) {
        Run *run = take_run();

        run->clock = clock;
        run->work.work(run->context);
        hand_back(run);
    }
    return unused;
}

static void hand_over(Run *run) {
    pthread_t thread;

    LOCK(&threads.mutex);
    list_append(&threads.waiting, &run->link);
    if (threads.spare > 0)
        threads.spare--;
    else if (thread_start(&thread, "nvvmd-files", serve_runs, NULL) < 0)
        out_of_memory();
}

static void on_look(uv_timer_t *look) {
    Run *run = look->data;
    struct timespec used;

    if (!run->clock || clock_gettime(run->clock, &used) < 0)
        return;
    if (run->cpu_nsec != nsec_of(used))
        run->idle_looks = 0;
    run->cpu_nsec = nsec_of(used);
    if (++run->idle_looks < LOOKS_PER_TIMEOUT)
        return;

    uv_timer_stop(look);
    uv_unref((uv_handle_t *)&run->finished);
    if (run->work.stuck)
        run->work.stuck(run->context);
}

static void on_closed(uv_handle_t *handle) {
    Run *run = handle->data;

    if (handle == (uv_handle_t *)&run->finished)
        uv_close((uv_handle_t *)&run->look, on_closed);
    else
        free(run);
}

static void on_finished(uv_async_t *finished) {
    Run *run = finished->data;

    /* Once the thread has let go of the mutex, it has let go of the run. */
    pthread_mutex_lock(&threads.mutex);
    pthread_mutex_unlock(&threads.mutex);

    uv_timer_stop(&run->look);
    uv_close((uv_handle_t *)finished, on_closed);
    if (run->work.done)
        run->work.done(run->context);
}

void offload_risky(uv_loop_t *loop, const RiskyWork *work, uint64_t timeout_ms, void *context) {
    uint64_t interval_ms = howmany(timeout_ms, LOOKS_PER_TIMEOUT);
    Run *run = must_new(Run);

    *run = (Run){.work = *work, .context = context};
    if (uv_async_init(loop, &run->finished, on_finished) < 0)
        out_of_memory();
    uv_timer_init(loop, &run->look);
    run->finished.data = run->look.data = run;
    if (timeout_ms > 0)
        uv_timer_start(&run->look, on_look, interval_ms, interval_ms);

    hand_over(run);
    pthread_cond_signal(&threads.has_work);
}
