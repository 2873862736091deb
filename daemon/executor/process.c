#include "daemon/executor/process.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "daemon/executor/procfs.h"
#include "daemon/executor/scratch.h"
#include "daemon/toolkit/check.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"
#include "protocol/base/child.h"

#define STDERR_TAIL_SIZE (16 * KIB)
/* Loading takes a tenth of a second, but the libraries may be on a cold network disk. */
#define START_TIMEOUT_MS 120000

static Worker *worker_of(Channel *channel) {
    return container_of(channel, Worker, channel);
}

static void set_state(Worker *worker, WorkerState state) {
    worker->state = state;
    worker->since_usec = now_usec();
}

/* Also keeps a talkative worker from blocking on the pipe. */
static void collect_stderr(Worker *worker) {
    uint8_t chunk[64 * KIB];
    ssize_t n = read(worker->launch.output, chunk, sizeof chunk);

    if (n > 0)
        buffer_add(&worker->stderr_tail,
                   BYTES(chunk, MIN((size_t)n, STDERR_TAIL_SIZE - worker->stderr_tail.size)));
}

static void conclude(Worker *worker, JobOutcome outcome) {
    Job *job = TAKE_PTR(worker->job);

    if (!job)
        return;
    job->handle = NULL;
    outcome.stderr_tail = buffer_bytes(&worker->stderr_tail);
    job->done(job, &outcome);
}

static void report_no_start(Worker *worker, const JobResult *failure) {
    Pool *pool = worker->pool;

    if (!worker->was_ready && !worker->for_driver)
        pool->on_ready(pool->context,
                       &(WorkerReady){.status = failure->status, .message = failure->message});
}

static void kill_and_close(Worker *worker) {
    if (worker->state == WORKER_ENDING)
        return;
    set_state(worker, WORKER_ENDING);
    if (worker->pid == 0)
        return;
    kill(-worker->pid, SIGKILL);
    channel_close(&worker->channel);
}

void worker_end(Worker *worker) {
    worker->ended_by_us = true;
    kill_and_close(worker);
}

_printf_(3, 4) static void worker_fail(Worker *worker, Status status, const char *format, ...) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    JobResult failure = {.status = status};
    va_list arguments;

    va_start(arguments, format);
    failure.message = arena_vprintf(&arena, format, arguments);
    va_end(arguments);

    log_at(LOG_WARNING, "worker-failed", "pid", DECIMAL(worker->pid), "domain", worker->domain,
           "reason", failure.message);
    worker_end(worker);
    report_no_start(worker, &failure);
    conclude(worker, (JobOutcome){ENDING_FAILED, .meta = failure});
}

static const char *step_name_of(const Worker *worker) {
    return worker->job ? step_table[worker->job->step].name : "idle";
}

static void send_job(Worker *worker) {
    Job *job = worker->job;

    set_state(worker, WORKER_BUSY);
    job->started_usec = worker->since_usec;
    job->frame.id = ++worker->jobs;
    if (channel_send(&worker->channel, &job->frame, job->owners) < 0)
        worker_fail(worker, STATUS_TOO_LARGE,
                    "the inputs of the %s step are past the limit of 1 GiB", step_name_of(worker));
}

void worker_assign(Worker *worker, Job *job) {
    worker->job = job;
    worker->retiring |= job->single_use_worker;
    stpcpy(worker->domain, job->domain);
    job->handle = worker;
    worker->was_waiting = worker->state == WORKER_IDLE;
    if (worker->was_waiting)
        send_job(worker);
}

static bool is_due(const Worker *worker, const FrameHeader *header) {
    if (worker->state == WORKER_STARTING)
        return header->type == FRAME_READY && header->body_size <= 64 * KIB;
    return worker->state == WORKER_BUSY && header->type == FRAME_RESULT &&
           header->id == worker->jobs;
}

static bool on_header(Channel *channel, const FrameHeader *header, int error) {
    Worker *worker = worker_of(channel);
    uint64_t limit = worker->pool->config->worker_output;
    bool is_awaited = is_due(worker, header);

    if (is_awaited && header->type == FRAME_RESULT && header->body_size > limit)
        worker_fail(worker, STATUS_TOO_LARGE,
                    "the output of the %s step is past the limit of %" PRIu64 " bytes",
                    step_name_of(worker), limit);
    else if (error < 0 || !is_awaited)
        worker_fail(worker, STATUS_INTERNAL, "a worker sent a frame that it should not have");
    return worker->state != WORKER_ENDING;
}

static void on_ready(Worker *worker, const Arrival *arrival) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    WorkerReady ready = {0};
    Bytes bytes = arrival->bytes;
    Frame frame;

    if (frame_parse(&frame, &bytes, &arena) < 0 ||
        schema_decode(&worker_ready_schema, frame.meta, SCHEMA_STRICT, &ready, &arena, NULL) < 0)
        ready.status = STATUS_INTERNAL;
    if (ready.status != STATUS_OK) {
        /* Whatever it claims, this says nothing of the input, and must not be stored. */
        worker_fail(worker, ready.status == STATUS_NO_TOOLKIT ? STATUS_NO_TOOLKIT : STATUS_INTERNAL,
                    "a worker could not start: %s", ready.message ?: "it gave no reason");
        return;
    }

    worker->was_ready = true;
    set_state(worker, WORKER_IDLE);
    if (!worker->for_driver)
        worker->pool->on_ready(worker->pool->context, &ready);
    if (worker->job)
        send_job(worker);
    pool_on_worker_change(worker->pool);
}

static bool is_worn_out(const Worker *worker) {
    const Config *config = worker->pool->config;

    return worker->retiring || worker->jobs >= config->recycle_jobs ||
           process_has_children(worker->pid) ||
           process_resident_memory(worker->pid) > config->recycle_memory;
}

static void on_result(Worker *worker, const Arrival *arrival) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(blob_unrefp) Blob *frame = must(arrival_keep(arrival));
    JobResult meta = {0};

    if (result_check(blob_bytes(frame), worker->job->step, &meta, &arena) < 0) {
        worker_fail(worker, STATUS_INTERNAL, "a worker sent a malformed result for the %s step",
                    step_name_of(worker));
        return;
    }

    set_state(worker, WORKER_IDLE);
    conclude(worker, (JobOutcome){ENDING_ANSWERED, .frame = frame, .meta = meta});
    collect_stderr(worker);
    buffer_truncate(&worker->stderr_tail, 0);
    if (meta.retire || is_worn_out(worker))
        worker_end(worker);
}

static void on_frame(Channel *channel, const Arrival *arrival) {
    if (arrival->header.type == FRAME_READY)
        on_ready(worker_of(channel), arrival);
    else
        on_result(worker_of(channel), arrival);
}

/* If it is dying already, the kill does not change what it died of. */
static void on_hang_up(Channel *channel) {
    kill_and_close(worker_of(channel));
}

static void report_death(Worker *worker, pid_t pid, int status) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    JobResult failure = {.status = STATUS_CRASHED};

    failure.message =
        WIFSIGNALED(status)
            ? arena_printf(&arena, "signal %d, %s", WTERMSIG(status), strsignal(WTERMSIG(status)))
            : arena_printf(&arena, "exit status %d", WEXITSTATUS(status));
    collect_stderr(worker);
    log_at(LOG_WARNING, "worker-died", "pid", DECIMAL(pid), "domain", worker->domain, "step",
           step_name_of(worker), "cause", failure.message, "output",
           (const char *)worker->stderr_tail.data);

    /* One that was killed says nothing of whether the next will start. */
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        report_no_start(worker, &failure);
    conclude(worker,
             (JobOutcome){worker->was_ready && child_faulted(status) ? ENDING_FAULTED : ENDING_DIED,
                          .meta = failure});
}

static void worker_free(Worker *worker) {
    const Pool *pool = worker->pool;

    if (worker->launch.scratch)
        offload_risky(pool->loop, &(RiskyWork){scratch_remove}, pool->config->file_timeout_ms,
                      worker->launch.scratch);
    free(worker->launch.visible_devices);
    closep(&worker->launch.socket);
    closep(&worker->launch.output);
    buffer_deinit(&worker->stderr_tail);
    toolkit_unref(worker->toolkit);
    free(worker);
}

static void worker_remove(Worker *worker) {
    Pool *pool = worker->pool;

    list_unlink(&worker->link);
    worker_free(worker);
    pool_on_worker_change(pool);
}

/* That is not the job's doing, and the others that were waiting have lost theirs too. */
static bool has_lost_its_scratch(const Worker *worker, int status) {
    return worker->job && worker->was_waiting && WIFEXITED(status) &&
           WEXITSTATUS(status) == WORKER_EXIT_NO_SCRATCH;
}

/* It is waited for last of all, since until then its pid cannot name another group. */
void worker_reap(Worker *worker) {
    int status = 0;

    if (worker->pid == 0)
        return;
    /* What it left running could hold its socket open. What it sent last is still read. */
    if (worker->state != WORKER_ENDING && child_has_exited(worker->pid) > 0)
        kill(-worker->pid, SIGKILL);
    if (!worker->channel_closed || waitpid(worker->pid, &status, WNOHANG) == 0)
        return;

    list_unlink(&worker->link);
    if (has_lost_its_scratch(worker, status))
        pool_run_on_new_worker(worker->pool, TAKE_PTR(worker->job));
    else if (!worker->ended_by_us)
        report_death(worker, worker->pid, status);
    worker_remove(worker);
}

static void on_closed(Channel *channel) {
    worker_of(channel)->channel_closed = true;
    worker_reap(worker_of(channel));
}

static void watch_job(Worker *worker, uint64_t elapsed_ms) {
    const Config *config = worker->pool->config;

    collect_stderr(worker);
    if (elapsed_ms > config->job_timeout_ms)
        worker_fail(worker, STATUS_TIMEOUT, "the %s step ran past the time limit of %g s",
                    step_name_of(worker), (double)config->job_timeout_ms / 1000);
    else if (process_resident_memory(worker->pid) > config->worker_memory)
        worker_fail(worker, STATUS_MEMORY_LIMIT,
                    "the %s step went past the memory limit of %" PRIu64 " MiB",
                    step_name_of(worker), config->worker_memory / MIB);
}

static bool is_held_up_by_toolkit(Worker *worker) {
    if (worker->state == WORKER_IDLE || worker->state == WORKER_ENDING)
        return false;
    toolkit_keep_checking(worker->toolkit, worker->pool->loop);
    return worker->toolkit->hung;
}

/* A file system can keep a process from dying, but must not keep the daemon from it. */
static void abandon(Worker *worker) {
    list_unlink(&worker->link);
    pool_on_worker_change(TAKE_PTR(worker->pool));
}

void worker_watch(Worker *worker) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    uint64_t elapsed_ms = (now_usec() - worker->since_usec) / 1000;
    const Pool *pool = worker->pool;

    if (is_held_up_by_toolkit(worker))
        worker_fail(worker, STATUS_NO_TOOLKIT, "%s", toolkit_problem(worker->toolkit, &arena));
    else if (worker->state == WORKER_ENDING && pool->stopping &&
             elapsed_ms > pool->config->file_timeout_ms)
        abandon(worker);
    else if (worker->state == WORKER_BUSY)
        watch_job(worker, elapsed_ms);
    else if (worker->state == WORKER_STARTING && elapsed_ms > START_TIMEOUT_MS)
        worker_fail(worker, STATUS_TIMEOUT, "a worker did not start in %d s",
                    START_TIMEOUT_MS / 1000);
    else if (worker->state == WORKER_IDLE && worker->for_driver &&
             elapsed_ms > worker->pool->config->driver_idle_ms)
        worker_end(worker);
}

static SandboxMode sandbox_mode_of(const Config *config) {
    if (!config->sandbox)
        return SANDBOX_OFF;
    return config->shared ? SANDBOX_REQUIRED : SANDBOX_BEST_EFFORT;
}

static void send_setup(Worker *worker, Arena *arena) {
    const Config *config = worker->pool->config;
    Frame frame = {.type = FRAME_SETUP};
    WorkerSetup setup = {
        .tools = toolkit_files(worker->toolkit, arena),
        .scratch = worker->launch.scratch,
        .sandbox = sandbox_mode_of(config),
        .memory_limit = config->worker_memory,
        .output_limit = config->worker_output,
    };

    if (frame_set_meta(&frame, &worker_setup_schema, &setup, arena) < 0 ||
        channel_send(&worker->channel, &frame, NULL) < 0)
        out_of_memory();
}

static void launch(void *context) {
    launch_worker(&((Worker *)context)->launch);
}

static void on_launch_stuck(void *context) {
    Worker *worker = context;

    if (!worker->pool)
        return;
    worker->is_launch_stuck = true;
    worker->pool->stuck_launches++;
    worker_fail(worker, STATUS_INTERNAL, LAUNCH_IS_STUCK);
}

static void on_launched(void *context) {
    static const ChannelHooks hooks = {on_header, on_frame, on_hang_up, on_closed};
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Worker *worker = context;

    if (!worker->pool)
        return;
    worker->pool->stuck_launches -= worker->is_launch_stuck;
    if (worker->launch.pid < 0) {
        worker_fail(worker, STATUS_INTERNAL, "cannot start a worker: %s",
                    strerror(-worker->launch.pid));
        worker_remove(worker);
        return;
    }

    worker->pid = worker->launch.pid;
    set_state(worker, WORKER_STARTING);
    channel_open(&worker->channel, worker->pool->loop, TAKE_FD(worker->launch.socket), &hooks);
    if (worker->ended_by_us)
        kill_and_close(worker);
    else
        send_setup(worker, &arena);
}

Worker *worker_new(Pool *pool, Toolkit *toolkit, bool for_driver, const char *visible_devices) {
    static const RiskyWork work = {launch, on_launched, on_launch_stuck};
    Worker *worker = must_new(Worker);

    *worker =
        (Worker){.pool = pool,
                 .toolkit = toolkit_ref(toolkit),
                 .launch = {for_driver, visible_devices ? must(strdup(visible_devices)) : NULL},
                 .for_driver = for_driver};
    list_append(&pool->workers, &worker->link);
    offload_risky(pool->loop, &work, pool->config->file_timeout_ms, worker);
    return worker;
}
