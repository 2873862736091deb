#include "tests/unit/engine_support.h"

Engine engine;
Config config;
Toolkit *toolkit;
User *alice, *bob;

static uv_loop_t loop;
static List users;
static ARRAY(Job *) running;
static ARRAY(Blob *) blobs;
static size_t cancelled;

static Job *take_job(size_t index) {
    assert_true(index < running.count);

    Job *job = running.items[index];
    memmove(running.items + index, running.items + index + 1,
            (--running.count - index) * sizeof(Job *));
    return job;
}

static size_t capacity(const Executor *executor) {
    (void)executor;
    return config.workers;
}

static bool can_run(const Executor *executor, const Job *job) {
    return executor && job;
}

static void run(Executor *executor, Job *job) {
    (void)executor;
    job->started_usec = now_usec() - 1;
    *array_push(&scratch_arena, &running) = job;
}

static void cancel(Executor *executor, Job *job) {
    size_t index = 0;

    (void)executor;
    while (index < running.count && running.items[index] != job)
        index++;
    take_job(index);
    cancelled++;
}

static void do_nothing(Executor *executor) {
    (void)executor;
}

int engine_set_up(void **state) {
    static const ExecutorMethods methods = {capacity, can_run, run, cancel, .free = do_nothing};
    static Executor executor = {&methods};

    scratch_set_up(state);
    running = (__typeof__(running)){0};
    blobs = (__typeof__(blobs)){0};
    cancelled = 0;
    config = (Config){
        .cache_dir = scratch,
        .memory_size = GIB,
        .memory_entries = 1000,
        .disk_size = GIB,
        .disk_entries = 1000,
        .workers = 2,
        .crash_memory_ms = 600000,
    };

    toolkit = toolkit_new(NULL, NULL, &(ToolFiles){0});
    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        WatchedFile *watched = &toolkit->tools[tool];

        watched->path = scratch_file(tool_names[tool], bytes_of_string(tool_names[tool]));
        watched->file.stamp = file_stamp(watched->path);
    }

    uv_loop_init(&loop);
    list_init(&users);
    alice = users_get(&users, 1001, &loop);
    bob = users_get(&users, 1002, &loop);
    engine_init(&engine, &loop, &config, &executor, NULL, NULL);
    return 0;
}

int engine_tear_down(void **state) {
    settle();
    assert_int_equal(running.count, 0);
    engine_deinit(&engine);
    assert_int_equal(uv_loop_close(&loop), 0);
    users_free(&users);
    toolkit_unref(toolkit);
    array_foreach (blob, &blobs)
        blob_unref(*blob);
    return scratch_tear_down(state);
}

static void unreference_timer(uv_handle_t *handle, void *context) {
    (void)context;
    if (handle->type == UV_TIMER)
        uv_unref(handle);
}

void settle(void) {
    for (;;) {
        engine_dispatch(&engine);
        uv_walk(&loop, unreference_timer, NULL);
        if (!uv_loop_alive(&loop))
            return;
        uv_run(&loop, UV_RUN_ONCE);
    }
}

size_t running_count(void) {
    return running.count;
}

size_t cancelled_count(void) {
    return cancelled;
}

JobSpec running_spec(size_t index) {
    JobSpec spec = {0};

    assert_true(index < running.count);

    const Frame *frame = &running.items[index]->frame;
    assert_int_equal(
        schema_decode(&job_spec_schema, frame->meta, SCHEMA_STRICT, &spec, &scratch_arena, NULL),
        0);
    assert_int_equal(inputs_attach(&spec.inputs, &frame->blobs), 0);
    return spec;
}

static Blob *keep(Bytes bytes) {
    return *array_push(&scratch_arena, &blobs) = blob_copy(bytes);
}

void answer_job(size_t index, JobResult result, const char *outputs) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    char *words = arena_strdup(&scratch_arena, outputs), *rest = NULL;
    Frame frame = {.type = FRAME_RESULT};
    JobOutcome outcome = {ENDING_ANSWERED};
    Job *job = take_job(index);

    *array_push(&scratch_arena, &frame.blobs) = bytes_of_string(""); /* the log */
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        *array_push(&scratch_arena, &frame.blobs) = bytes_of_string(word);
    assert_int_equal(frame_set_meta(&frame, &job_result_schema, &result, &scratch_arena), 0);
    assert_int_equal(frame_write(&frame, &bytes), 0);

    outcome.frame = keep(buffer_bytes(&bytes));
    assert_int_equal(
        result_check(blob_bytes(outcome.frame), job->step, &outcome.meta, &scratch_arena), 0);
    job->done(job, &outcome);
    settle();
}

void succeed_job(size_t index, const char *outputs) {
    answer_job(index, (JobResult){STATUS_OK}, outputs);
}

void end_job(size_t index, Ending ending, Status status) {
    Job *job = take_job(index);

    job->done(job, &(JobOutcome){ending, .meta = {status, "as the test said"}});
    settle();
}

void requester_set_up(Requester *requester, User *user, void (*wake)(Requester *, bool)) {
    requester_init(requester, &engine, user, user->own_domain, wake);
    requester->toolkit = toolkit;
}

Artifact artifact_of(InputKind kind, const char *text) {
    Blob *blob = keep(bytes_of_string(text));

    return (Artifact){
        {.name = text, .kind = kind, .data = blob_bytes(blob)}, digest_of(blob_bytes(blob)), blob};
}

bool holds_text(const Artifact *artifact, const char *text) {
    return bytes_equal(artifact->input.data, bytes_of_string(text));
}
