#include "daemon/executor/pool.h"

#include "daemon/executor/process.h"
#include "daemon/executor/scratch.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* How often running jobs are held to their limits. */
#define WATCH_INTERVAL_MS 50

typedef struct Census {
    size_t compilers, starting, warm;
} Census;

static Pool *pool_of(const Executor *executor) {
    return container_of(executor, Pool, executor);
}

static bool needs_driver(const Job *job) {
    return step_table[job->step].place == IN_DRIVER_WORKER;
}

/*
 * The driver sees a MIG instance only if it is the one that CUDA_VISIBLE_DEVICES names. A shared
 * daemon's own value confines its users. A private one's is only that of the client that started
 * it, so it counts only for a job that names no GPU.
 */
static const char *visible_devices_for(const Pool *pool, const Job *job, Arena *arena) {
    const char *own = getenv("CUDA_VISIBLE_DEVICES");
    JobSpec spec = {0};

    if (!needs_driver(job))
        return NULL;
    schema_decode(&job_spec_schema, job->frame.meta, SCHEMA_STRICT, &spec, arena, NULL);
    if (!spec.device || (own && pool->config->shared))
        return own;
    return startswith(spec.device, "MIG-") ? spec.device : NULL;
}

static bool sees_gpu_of(const Worker *worker, const Job *job) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const char *has = worker->launch.visible_devices;
    const char *needs = visible_devices_for(worker->pool, job, &arena);

    return has && needs ? streq(has, needs) : has == needs;
}

static bool is_available(const Worker *worker) {
    return worker->state != WORKER_ENDING && !worker->job;
}

static bool suits(const Worker *worker, const Job *job) {
    return is_available(worker) && !worker->retiring && worker->toolkit == job->toolkit &&
           worker->for_driver == needs_driver(job) && sees_gpu_of(worker, job) &&
           (!worker->domain[0] || streq(worker->domain, job->domain));
}

/* One that is ready beats one that is starting. A fresh one is worth keeping for another domain. */
static int merit_of(const Worker *worker) {
    return 2 * (worker->state == WORKER_IDLE) + (worker->domain[0] != '\0');
}

static Worker *find_suitable(const Pool *pool, const Job *job) {
    Worker *best = NULL;

    list_foreach (Worker, worker, &pool->workers, link)
        if (suits(worker, job) && (!best || merit_of(worker) > merit_of(best)))
            best = worker;
    return best;
}

static Census take_census(const Pool *pool) {
    Census census = {0};

    list_foreach (Worker, worker, &pool->workers, link) {
        if (worker->for_driver || worker->state == WORKER_ENDING)
            continue;
        census.compilers++;
        census.starting += worker->state <= WORKER_STARTING;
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

static void make_room_for(Pool *pool, const Job *job) {
    bool for_driver = needs_driver(job);

    if (!for_driver && !is_full(pool))
        return;
    list_foreach (Worker, worker, &pool->workers, link)
        if (is_available(worker) && worker->for_driver == for_driver &&
            (!for_driver || streq(worker->domain, job->domain))) {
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

    if (!pool->favourite || pool->favourite->stale || pool->favourite->hung ||
        pool->stuck_launches > 0 || census.starting > 0 || census.warm >= pool->config->workers ||
        is_full(pool))
        return;

    worker_new(pool, pool->favourite, false, NULL);
    start_watching(pool);
}

static void tidy_scratch(const Pool *pool, OffloadFunction *work) {
    offload_risky(pool->loop, &(RiskyWork){work}, pool->config->file_timeout_ms, NULL);
}

void pool_on_worker_change(Pool *pool) {
    if (!pool->stopping) {
        end_outdated(pool);
        warm_one_more(pool);
    } else if (list_is_empty(&pool->workers) && !uv_is_closing((uv_handle_t *)&pool->watch)) {
        uv_close((uv_handle_t *)&pool->watch, NULL);
        uv_close((uv_handle_t *)&pool->child_exited, NULL);
        tidy_scratch(pool, scratch_remove_all);
    }
}

static void pool_warm_up(Executor *executor, Toolkit *toolkit) {
    Pool *pool = pool_of(executor);

    if (toolkit == pool->favourite)
        return;
    toolkit_unref(TAKE(pool->favourite, toolkit ? toolkit_ref(toolkit) : NULL));
    pool_on_worker_change(pool);
}

static size_t pool_capacity(const Executor *executor) {
    return pool_of(executor)->config->workers;
}

/* A domain has one driver worker. */
static bool pool_can_run(const Executor *executor, const Job *job) {
    const Pool *pool = pool_of(executor);

    if (!needs_driver(job))
        return true;
    list_foreach (Worker, worker, &pool->workers, link)
        if (worker->for_driver && !is_available(worker) && streq(worker->domain, job->domain))
            return false;
    return true;
}

static void give_job(Pool *pool, Worker *worker, Job *job) {
    job->started_usec = 0;
    list_unlink(&worker->link);
    list_append(&pool->workers, &worker->link);
    start_watching(pool);
    worker_assign(worker, job);
    if (!worker->for_driver)
        pool_warm_up(&pool->executor, worker->toolkit);
}

static void refuse_job(Job *job, Status status, const char *message) {
    job->started_usec = 0;
    job->done(job, &(JobOutcome){ENDING_FAILED, .meta = {status, message}});
}

void pool_run_on_new_worker(Pool *pool, Job *job) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    if (pool->stuck_launches > 0) {
        refuse_job(job, STATUS_INTERNAL, LAUNCH_IS_STUCK);
        return;
    }
    make_room_for(pool, job);
    give_job(
        pool,
        worker_new(pool, job->toolkit, needs_driver(job), visible_devices_for(pool, job, &arena)),
        job);
}

static void pool_run(Executor *executor, Job *job) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Pool *pool = pool_of(executor);
    Worker *worker = find_suitable(pool, job);

    if (job->toolkit->hung)
        refuse_job(job, STATUS_NO_TOOLKIT, toolkit_problem(job->toolkit, &arena));
    else if (worker)
        give_job(pool, worker, job);
    else
        pool_run_on_new_worker(pool, job);
}

static void pool_cancel(Executor *executor, Job *job) {
    Worker *worker = TAKE_PTR(job->handle);

    (void)executor;
    worker->job = NULL;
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

/* Workers end once they are idle, so that new ones get the new settings. */
static void pool_reconfigure(Executor *executor, const Config *config) {
    Pool *pool = pool_of(executor);

    pool->config = config;
    list_foreach (Worker, worker, &pool->workers, link)
        worker->retiring = true;
    pool_warm_up(executor, NULL);
}

static void pool_stop(Executor *executor) {
    Pool *pool = pool_of(executor);

    pool->stopping = true;
    start_watching(pool);
    list_foreach (Worker, worker, &pool->workers, link)
        worker_end(worker);
    pool_on_worker_change(pool);
}

static void pool_free(Executor *executor) {
    _cleanup_free_ Pool *pool = pool_of(executor);

    toolkit_unref(TAKE_PTR(pool->favourite));
}

Executor *pool_new(uv_loop_t *loop, const Config *config, WorkerReadyCallback *on_ready,
                   void *context) {
    static const ExecutorMethods methods = {
        .capacity = pool_capacity,
        .can_run = pool_can_run,
        .run = pool_run,
        .cancel = pool_cancel,
        .warm_up = pool_warm_up,
        .reconfigure = pool_reconfigure,
        .stop = pool_stop,
        .free = pool_free,
    };
    Pool *pool = must_new(Pool);

    *pool = (Pool){{&methods}, loop, config, .on_ready = on_ready, .context = context};
    list_init(&pool->workers);
    uv_timer_init(loop, &pool->watch);
    uv_signal_init(loop, &pool->child_exited);
    pool->watch.data = pool->child_exited.data = pool;
    uv_signal_start(&pool->child_exited, on_child_exited, SIGCHLD);
    tidy_scratch(pool, scratch_sweep);
    return &pool->executor;
}
