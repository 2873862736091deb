#include "daemon/executor/pool.h"

#include "daemon/executor/process.h"
#include "daemon/util/log.h"

/* How often running jobs are held to their limits. */
#define WATCH_INTERVAL_MS 50

typedef struct Census {
    size_t compilers, starting, warm;
} Census;

static bool is_available(const Worker *worker) {
    return worker->state != WORKER_ENDING && !worker->assignment;
}

static bool suits(const Worker *worker, const Assignment *assignment) {
    return is_available(worker) && !worker->retiring && worker->toolkit == assignment->toolkit &&
           worker->for_driver == step_needs_driver(assignment->step) &&
           (!worker->domain[0] || streq(worker->domain, assignment->domain));
}

/* One that is ready beats one that is starting. A fresh one is worth keeping for another domain. */
static int merit_of(const Worker *worker) {
    return 2 * (worker->state == WORKER_IDLE) + (worker->domain[0] != '\0');
}

static Worker *find_suitable(const Pool *pool, const Assignment *assignment) {
    Worker *best = NULL;

    list_foreach (Worker, worker, &pool->workers, link)
        if (suits(worker, assignment) && (!best || merit_of(worker) > merit_of(best)))
            best = worker;
    return best;
}

static Census take_census(const Pool *pool) {
    Census census = {0};

    list_foreach (Worker, worker, &pool->workers, link) {
        if (worker->for_driver || worker->state == WORKER_ENDING)
            continue;
        census.compilers++;
        census.starting += worker->state == WORKER_STARTING;
        census.warm += worker->toolkit == pool->favourite && !worker->retiring;
    }
    return census;
}

static void end_outdated(Pool *pool) {
    list_foreach (Worker, worker, &pool->workers, link)
        if (is_available(worker) && (worker->retiring || worker->toolkit->stale))
            worker_end(worker);
}

/* Twice the jobs that can run, so that domains and toolkits which take turns keep their warmth. */
static bool is_full(const Pool *pool) {
    return take_census(pool).compilers >= 2 * pool->config->workers;
}

static void make_room_for(Pool *pool, const Assignment *assignment) {
    bool for_driver = step_needs_driver(assignment->step);

    if (!for_driver && !is_full(pool))
        return;
    list_foreach (Worker, worker, &pool->workers, link)
        if (is_available(worker) && worker->for_driver == for_driver &&
            (!for_driver || streq(worker->domain, assignment->domain))) {
            worker_end(worker);
            return;
        }
}

static void on_watch(uv_timer_t *timer) {
    Pool *pool = timer->data;
    bool has_more_to_watch = false;

    list_foreach (Worker, worker, &pool->workers, link)
        worker_watch(worker);
    list_foreach (Worker, worker, &pool->workers, link)
        has_more_to_watch |= worker->state != WORKER_IDLE || worker->for_driver;
    if (!has_more_to_watch)
        uv_timer_stop(timer);
}

static void start_watching(Pool *pool) {
    if (!uv_is_active((uv_handle_t *)&pool->watch))
        uv_timer_start(&pool->watch, on_watch, WATCH_INTERVAL_MS, WATCH_INTERVAL_MS);
}

/* One at a time, so that warming up takes one CPU from the jobs and no more. */
static void warm_one_more(Pool *pool) {
    Census census = take_census(pool);
    Worker *worker;

    if (!pool->favourite || pool->favourite->stale || census.starting > 0 ||
        census.warm >= pool->config->workers || is_full(pool))
        return;

    int r = worker_new(&worker, pool, pool->favourite, false);
    if (r < 0)
        pool->on_ready(pool, &(WorkerReady){.status = STATUS_INTERNAL, .message = strerror(-r)});
    else
        start_watching(pool);
}

void pool_on_worker_change(Pool *pool) {
    if (!pool->stopping) {
        end_outdated(pool);
        warm_one_more(pool);
    } else if (list_is_empty(&pool->workers) && !uv_is_closing((uv_handle_t *)&pool->watch)) {
        uv_close((uv_handle_t *)&pool->watch, NULL);
        uv_close((uv_handle_t *)&pool->child_exited, NULL);
    }
}

void pool_keep_warm(Pool *pool, Toolkit *toolkit) {
    if (toolkit == pool->favourite)
        return;
    toolkit_unref(TAKE(pool->favourite, toolkit ? toolkit_ref(toolkit) : NULL));
    pool_on_worker_change(pool);
}

bool pool_can_run(const Pool *pool, const Assignment *assignment) {
    if (!step_needs_driver(assignment->step))
        return true;
    list_foreach (Worker, worker, &pool->workers, link)
        if (worker->for_driver && !is_available(worker) &&
            streq(worker->domain, assignment->domain))
            return false;
    return true;
}

void pool_run(Pool *pool, Assignment *assignment) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Worker *worker = find_suitable(pool, assignment);
    bool for_driver = step_needs_driver(assignment->step);
    int r = 0;

    assignment->started_usec = 0;
    if (!worker) {
        make_room_for(pool, assignment);
        r = worker_new(&worker, pool, assignment->toolkit, for_driver);
    }
    if (r < 0) {
        const char *message = arena_printf(&arena, "cannot start a worker: %s", strerror(-r));

        assignment->done(assignment, &(Outcome){ENDING_FAILED, .meta = {STATUS_INTERNAL, message}});
        return;
    }

    list_unlink(&worker->link);
    list_append(&pool->workers, &worker->link);
    start_watching(pool);
    worker_assign(worker, assignment);
    if (!for_driver)
        pool_keep_warm(pool, worker->toolkit);
}

void pool_cancel(Assignment *assignment) {
    Worker *worker = TAKE_PTR(assignment->worker);

    worker->assignment = NULL;
    /* No compiler can be interrupted, but a worker that has not had its job yet is still good. */
    if (worker->state == WORKER_BUSY)
        worker_end(worker);
}

static void on_child_exited(uv_signal_t *signal, int number) {
    Pool *pool = signal->data;

    (void)number;
    list_foreach (Worker, worker, &pool->workers, link)
        worker_reap(worker);
}

void pool_init(Pool *pool, uv_loop_t *loop, const Config *config) {
    *pool = (Pool){.loop = loop, .config = config};
    list_init(&pool->workers);
    uv_timer_init(loop, &pool->watch);
    uv_signal_init(loop, &pool->child_exited);
    pool->watch.data = pool->child_exited.data = pool;
    uv_signal_start(&pool->child_exited, on_child_exited, SIGCHLD);
}

void pool_reconfigure(Pool *pool, const Config *config) {
    pool->config = config;
    list_foreach (Worker, worker, &pool->workers, link)
        worker->retiring = true;
    pool_keep_warm(pool, NULL);
}

void pool_stop(Pool *pool) {
    pool->stopping = true;
    list_foreach (Worker, worker, &pool->workers, link)
        worker_end(worker);
    pool_on_worker_change(pool);
}

void pool_deinit(Pool *pool) {
    toolkit_unref(TAKE_PTR(pool->favourite));
    scratch_deinit(&pool->scratch);
}
