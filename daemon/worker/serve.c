#include "daemon/worker/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "protocol/base/io.h"
#include "protocol/paths.h"

/* What the RESULT's sizes, metadata and log leave of a frame is far more than this. */
#define OUTPUTS_MAX (FRAME_MAX_BODY - 4 * FRAME_MAX_META)

/* With no job in this time, none was waiting for the worker to start. */
#define QUIET_MS 20

static uint32_t job_in_hand;

/* Allocates nothing, so it cannot use frame_send(). */
void serve_exit_exhausted(void) {
    static const char meta[] = "{\"status\":\"memory_limit\",\"retire\":true,"
                               "\"message\":\"the worker ran out of memory\"}";
    uint8_t bytes[FRAME_HEADER_SIZE + sizeof(uint32_t)] = {0}; /* with the size of an empty log */
    FrameHeader header = {
        .version = FRAME_VERSION,
        .type = FRAME_RESULT,
        .id = job_in_hand,
        .meta_size = sizeof meta - 1,
        .blob_count = 1,
        .body_size = sizeof(uint32_t) + sizeof meta - 1,
    };
    struct iovec vectors[] = {{bytes, sizeof bytes}, {(void *)meta, header.meta_size}};

    frame_header_write(&header, bytes);
    if (job_in_hand)
        send_all(WORKER_SOCKET_FD, vectors, ARRAY_SIZE(vectors));
    _exit(EXIT_FAILURE);
}

static int receive(int fd, FrameType type, Frame *frame, const Schema *schema, void *message,
                   Arena *arena) {
    int r = frame_receive(fd, frame, arena);

    if (r < 0)
        return r;
    if (frame->type != type)
        return -EBADMSG;
    return schema_decode(schema, frame->meta, SCHEMA_STRICT, message, arena, NULL);
}

static int set_up(const Service *service, WorkerSetup *setup, Arena *arena) {
    WorkerReady ready = {.status = STATUS_OK};
    Frame frame = {0};
    int r = receive(WORKER_SOCKET_FD, FRAME_SETUP, &frame, &worker_setup_schema, setup, arena);

    if (r < 0)
        return r;
    if (service->load)
        service->load(setup, arena);

    int confined = sandbox_enter(setup, service->profile, &ready, arena);
    frame = (Frame){.type = FRAME_READY, .id = frame.id};
    r = frame_set_meta(&frame, &worker_ready_schema, &ready, arena)
            ?: frame_send(WORKER_SOCKET_FD, &frame);
    return confined < 0 ? confined : r;
}

/* A worker that was started for a job gets on with it: that job warms it as well. */
static void warm_up(const Service *service, const WorkerSetup *setup) {
    struct pollfd daemon = {.fd = WORKER_SOCKET_FD, .events = POLLIN};
    _cleanup_(job_deinit) Job job;

    job_init(&job, setup);
    while (service->warm_up && poll(&daemon, 1, QUIET_MS) == 0 && service->warm_up(&job))
        ;
}

static void check_size(Job *job) {
    size_t size = job->log.size;

    array_foreach (output, &job->outputs)
        size += output->size;
    if (size > OUTPUTS_MAX || job->outputs.count >= FRAME_MAX_BLOBS)
        job_fail(job, STATUS_TOO_LARGE, "%s gave more than the %zu MiB or %d parts of one reply",
                 step_table[job->spec.step].name, OUTPUTS_MAX / MIB, FRAME_MAX_BLOBS - 1);
}

static void run_step(const Service *service, Job *job) {
    StepFunction *step = service->steps[job->spec.step];

    if (!step)
        job_fail(job, STATUS_INTERNAL, "this worker has no %s step",
                 step_table[job->spec.step].name);
    else if (step(job) < 0)
        job_fail(job, STATUS_INTERNAL, "%s failed and gave no reason",
                 step_table[job->spec.step].name);
    if (job->log.failed)
        serve_exit_exhausted();
    check_size(job);
}

static int receive_job(int fd, Job *job, Frame *frame) {
    int r = receive(fd, FRAME_JOB, frame, &job_spec_schema, &job->spec, &job->arena);

    return r < 0 ? r : inputs_attach(&job->spec.inputs, &frame->blobs);
}

static int make_result(Job *job, Frame *result) {
    *array_push(&job->arena, &result->blobs) = buffer_bytes(&job->log);
    if (job->result.status == STATUS_OK)
        array_foreach (output, &job->outputs)
            *array_push(&job->arena, &result->blobs) = *output;
    return frame_set_meta(result, &job_result_schema, &job->result, &job->arena);
}

/* Positive while the worker takes further jobs. */
static int serve_job(const Service *service, const WorkerSetup *setup) {
    _cleanup_(job_deinit) Job job;
    Frame frame = {0};

    job_init(&job, setup);
    int r = receive_job(WORKER_SOCKET_FD, &job, &frame);
    if (r < 0)
        return r;

    job_in_hand = frame.id;
    run_step(service, &job);
    if (job.result.status != STATUS_OK && access(setup->scratch, F_OK) < 0 && errno == ENOENT)
        _exit(WORKER_EXIT_NO_SCRATCH);

    Frame result = {.type = FRAME_RESULT, .id = frame.id};
    r = make_result(&job, &result) ?: frame_send(WORKER_SOCKET_FD, &result);
    job_in_hand = 0;
    return r < 0 ? r : !job.result.retire;
}

int serve(const Service *service) {
    _cleanup_(arena_deinit) Arena arena = {.exhausted = serve_exit_exhausted};
    WorkerSetup setup = {0};

    /* If the daemon has gone already, the first read tells. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (fcntl(WORKER_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fprintf(stderr, "%s is started by nvvmd, not by hand\n", program_invocation_short_name);
        return EXIT_USAGE;
    }

    int r = set_up(service, &setup, &arena);
    if (r >= 0) {
        warm_up(service, &setup);
        do
            r = serve_job(service, &setup);
        while (r > 0);
    }
    if (r == 0 || r == -ECONNRESET || r == -EPIPE)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, strerror(-r));
    return EXIT_FAILURE;
}

/* The daemon does not know where the farm puts the input root. */
static int set_up_action(const Service *service, int fd, WorkerSetup *setup, Arena *arena) {
    int r = receive(fd, FRAME_SETUP, &(Frame){0}, &worker_setup_schema, setup, arena);

    if (r < 0)
        return r;
    array_foreach (tool, &setup->tools)
        tool->path = path_make_absolute(tool->path, arena);
    setup->scratch = path_make_absolute("nvvmd-scratch", arena);
    r = make_directories(setup->scratch, 0700);
    if (r < 0)
        return r;
    service->load(setup, arena);
    return sandbox_enter(setup, service->profile, &(WorkerReady){0}, arena);
}

static int run_action(const Service *service, const WorkerSetup *setup, int input, int output) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    _cleanup_(job_deinit) Job job;
    Frame result = {.type = FRAME_RESULT};
    uint64_t began_usec = now_usec();

    job_init(&job, setup);
    int r = receive_job(input, &job, &(Frame){0});
    if (r < 0)
        return r;

    run_step(service, &job);
    r = make_result(&job, &result) ?: frame_write(&result, &bytes);
    buffer_add_u64(&bytes, now_usec() - began_usec);
    return r ?: bytes.failed ? -ENOMEM : write_all(output, buffer_bytes(&bytes));
}

int serve_once(const Service *service) {
    _cleanup_(arena_deinit) Arena arena = {.exhausted = serve_exit_exhausted};
    _cleanup_close_ int input = open(ACTION_INPUT, O_RDONLY | O_CLOEXEC);
    _cleanup_close_ int output =
        input < 0 ? -1 : open(ACTION_OUTPUT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    WorkerSetup setup = {0};
    int r = output < 0 ? -errno : set_up_action(service, input, &setup, &arena);

    r = r ?: run_action(service, &setup, input, output);
    if (r < 0)
        fprintf(stderr, "%s, which nvvmd runs on a farm: %s\n", program_invocation_short_name,
                strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
