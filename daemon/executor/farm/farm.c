#include "daemon/executor/farm/farm.h"

#include <stdio.h>
#include <sys/eventfd.h>

#include "daemon/executor/farm/action.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* What a trip is taken to add to a step, until one has been timed. */
#define FIRST_TRIP_USEC 100000
/* Times of trips are forgotten, or a farm that was slow once would never be asked again. */
#define TRIP_LIFE_MS 60000
/* A run may take this many times the estimate, or the time-out if there is none. */
#define PATIENCE_FACTOR 20
/* An input can crash its tool. This many in a row are a farm that cannot run them. */
#define MOST_BROKEN_RUNS 4
#define LONGEST_REST_MS 300000
#define PROBE_TIMEOUT_MS 3000

typedef struct FarmCounters {
    uint64_t jobs, running, failed, errors, cancelled, uploaded_bytes;
} FarmCounters;

typedef struct Farm {
    Executor executor;
    uv_loop_t *loop;
    const Config *config;
    const FarmConfig *first_config; /* the threads' */
    GrpcServer server;
    List trips, idle_links, trees;
    FarmCounters counters;

    uint64_t trip_usec, trip_at_ms;
    uint64_t rest_ms, rest_ends_ms; /* the first is 0 unless it has failed since its last success */
    unsigned broken_runs;
    char last_error[GRPC_PROBLEM_SIZE];
} Farm;

typedef struct FarmLink {
    List link;
    GrpcChannel channel;
} FarmLink;

/* An action as the loop sees it. */
typedef struct Trip {
    List link;
    Farm *farm;
    Job *job; /* NULL once it is cancelled */
    FarmLink *connection;
    Blob **owners;
    uint64_t began_usec;
    bool is_called_off;
    Action action;
} Trip;

static Farm *farm_of(const Executor *executor) {
    return container_of(executor, Farm, executor);
}

/* Health. */

static uint64_t expected_trip_usec(const Farm *farm) {
    bool is_known = farm->trip_usec && uv_now(farm->loop) - farm->trip_at_ms < TRIP_LIFE_MS;

    return is_known ? farm->trip_usec : FIRST_TRIP_USEC;
}

static void trip_call_off(Trip *trip) {
    trip->is_called_off = true;
    eventfd_write(trip->connection->channel.cancel_fd, 1);
}

static bool is_resting(const Farm *farm) {
    return uv_now(farm->loop) < farm->rest_ends_ms;
}

/* Those that have not started would each wait for the same failure. */
static void rest(Farm *farm) {
    if (is_resting(farm))
        return;
    farm->rest_ms = MIN(2 * (farm->rest_ms ?: farm->config->farm.timeout_ms), LONGEST_REST_MS);
    farm->rest_ends_ms = uv_now(farm->loop) + farm->rest_ms;
    list_foreach (Trip, trip, &farm->trips, link)
        if (!trip->action.is_executing)
            trip_call_off(trip);
    log_at(LOG_WARNING, "farm-unavailable", "reason", farm->last_error);
}

static void note_failure(Farm *farm, const char *problem, bool may_be_the_input) {
    farm->counters.failed++;
    (void)snprintf(farm->last_error, sizeof farm->last_error, "%s", problem);
    if (!may_be_the_input || ++farm->broken_runs >= MOST_BROKEN_RUNS)
        rest(farm);
}

static void note_answer(Farm *farm, const Trip *trip) {
    uint64_t took_usec = now_usec() - trip->began_usec;
    uint64_t trip_usec = took_usec - MIN(trip->action.step_usec, took_usec);

    if (farm->rest_ms && !is_resting(farm)) {
        farm->rest_ms = 0;
        log_event("farm-available", NULL);
    }
    farm->broken_runs = 0;
    if (trip->action.uploaded_tools)
        return;
    farm->trip_usec = (3 * expected_trip_usec(farm) + trip_usec) / 4;
    farm->trip_at_ms = uv_now(farm->loop);
}

/* A part that its tool refuses is reported as unjoinable, so that is an error to confirm too. */
static bool has_succeeded(const Action *action) {
    return action->error == 0 && action->meta.status == STATUS_OK && !action->meta.unjoinable;
}

static void note_ending(Farm *farm, const Trip *trip) {
    const Action *action = &trip->action;

    farm->counters.uploaded_bytes += action->uploaded;
    if (action->error < 0 && trip->is_called_off) {
        farm->counters.cancelled++;
    } else if (action->error < 0) {
        note_failure(farm, action->channel->problem,
                     action->error == -ENOEXEC || action->error == -EFBIG);
    } else if (!status_is_cacheable(action->meta.status)) {
        note_failure(farm, status_names[action->meta.status], true);
    } else {
        note_answer(farm, trip);
        farm->counters.jobs += has_succeeded(action);
        farm->counters.errors += !has_succeeded(action);
    }
}

/* What trips share. */

static ToolTree *use_tree(Farm *farm, const Job *job) {
    ToolSet tools = step_table[job->step].tools;
    ToolTree *found = NULL;

    list_foreach (ToolTree, tree, &farm->trees, link)
        if (tree->toolkit == job->toolkit && tree->tools == tools)
            found = tree;
        else if (tree->users == 0 && (tree->toolkit->stale || tree->toolkit->references == 1))
            tool_tree_free(tree);
    if (!found) {
        found = tool_tree_new(job->toolkit, tools);
        list_append(&farm->trees, &found->link);
    }
    found->users++;
    return found;
}

static void link_free(FarmLink *link) {
    list_unlink(&link->link);
    grpc_channel_close(&link->channel);
    closep(&link->channel.cancel_fd);
    free(link);
}

static FarmLink *take_link(Farm *farm) {
    FarmLink *link = list_first(&farm->idle_links, FarmLink, link);

    if (!link) {
        link = must_new(FarmLink);
        link->channel = (GrpcChannel){&farm->server, .cancel_fd = eventfd(0, EFD_CLOEXEC)};
        list_init(&link->link);
    }
    list_unlink(&link->link);
    link->channel.timeout_ms = farm->config->farm.timeout_ms;
    return link;
}

/* Trips. */

static void trip_free(Trip *trip) {
    Action *action = &trip->action;

    if (trip->is_called_off || action->error < 0)
        link_free(trip->connection);
    else
        list_append(&trip->farm->idle_links, &trip->connection->link);
    for (size_t i = 0; i < action->frame.blobs.count; i++)
        blob_unref(trip->owners[i]);
    action->tree->users--;
    blob_unref(action->result);
    arena_deinit(&action->arena);
    free(trip);
}

static void travel(void *context) {
    action_run(&((Trip *)context)->action);
}

static void on_return(void *context) {
    Trip *trip = context;
    const Action *action = &trip->action;
    JobOutcome outcome = {ENDING_FAILED};

    list_unlink(&trip->link);
    trip->farm->counters.running--;
    note_ending(trip->farm, trip);
    if (has_succeeded(action))
        outcome = (JobOutcome){ENDING_ANSWERED, action->result, action->meta};
    if (trip->job) {
        /* What the step would have taken here. */
        trip->job->started_usec =
            MAX(now_usec() - MIN(action->step_usec, now_usec()), trip->began_usec);
        trip->job->done(trip->job, &outcome);
    }
    trip_free(trip);
}

/* The thread may outlast the job, so it has its own copy. */
static void copy_frame(Trip *trip, const Job *job) {
    Arena *arena = &trip->action.arena;
    Frame *frame = &trip->action.frame;

    *frame =
        (Frame){FRAME_JOB, .meta = BYTES(arena_copy(arena, job->frame.meta), job->frame.meta.size)};
    trip->owners = arena_new(arena, Blob *, job->frame.blobs.count + 1);
    array_foreach (blob, &job->frame.blobs) {
        trip->owners[frame->blobs.count] = blob_ref(job->owners[frame->blobs.count]);
        *array_push(arena, &frame->blobs) = *blob;
    }
}

static uint64_t patience_ms(const Config *config, const Job *job) {
    uint64_t estimate_ms = MAX(job->expected_usec / 1000, config->farm.timeout_ms);

    return MIN(PATIENCE_FACTOR * estimate_ms, config->job_timeout_ms);
}

static void farm_run(Executor *executor, Job *job) {
    static const RiskyWork work = {travel, on_return};
    Farm *farm = farm_of(executor);
    const Config *config = farm->config;
    Trip *trip = must_new(Trip);

    *trip =
        (Trip){.farm = farm, .job = job, .connection = take_link(farm), .began_usec = now_usec()};
    trip->action = (Action){
        .channel = &trip->connection->channel,
        .config = farm->first_config,
        .tree = use_tree(farm, job),
        .step = job->step,
        .setup = {.sandbox = config->sandbox ? SANDBOX_BEST_EFFORT : SANDBOX_OFF,
                  .memory_limit = config->worker_memory,
                  .output_limit = config->worker_output},
        .patience_ms = patience_ms(config, job),
        .arena = MUST_ARENA,
    };
    copy_frame(trip, job);
    list_append(&farm->trips, &trip->link);
    farm->counters.running++;

    job->handle = trip;
    job->late_usec = trip->began_usec + 2 * (job->expected_usec + expected_trip_usec(farm));
    offload_risky(farm->loop, &work, config->job_timeout_ms + config->farm.timeout_ms, trip);
}

static void farm_cancel(Executor *executor, Job *job) {
    Trip *trip = TAKE_PTR(job->handle);

    (void)executor;
    trip->job = NULL;
    trip_call_off(trip);
}

static size_t farm_capacity(const Executor *executor) {
    const Farm *farm = farm_of(executor);

    if (is_resting(farm))
        return 0;
    return farm->rest_ms ? 1 : farm->config->farm.actions;
}

static bool farm_can_run(const Executor *executor, const Job *job) {
    const Farm *farm = farm_of(executor);
    const Config *config = farm->config;

    return job->is_portable &&
           (!config->shared || strings_contain(&config->farm.domains, job->domain)) &&
           (job->expected_usec == 0 || job->expected_usec > expected_trip_usec(farm));
}

/* Its life. */

static void farm_warm_up(Executor *executor, Toolkit *toolkit) {
    (void)executor, (void)toolkit; /* the tools go with the first action that needs them */
}

static void farm_reconfigure(Executor *executor, const Config *config) {
    farm_of(executor)->config = config;
}

static void farm_stop(Executor *executor) {
    list_foreach (Trip, trip, &farm_of(executor)->trips, link)
        trip_call_off(trip);
}

static void farm_free(Executor *executor) {
    Farm *farm = farm_of(executor);

    /* A thread that hangs still uses it. */
    if (!list_is_empty(&farm->trips))
        return;
    list_foreach (FarmLink, link, &farm->idle_links, link)
        link_free(link);
    list_foreach (ToolTree, tree, &farm->trees, link)
        tool_tree_free(tree);
    grpc_server_deinit(&farm->server);
    free(farm);
}

int farm_new(Executor **executor, uv_loop_t *loop, const Config *config, Buffer *problem) {
    static const ExecutorMethods methods = {
        .capacity = farm_capacity,
        .can_run = farm_can_run,
        .run = farm_run,
        .cancel = farm_cancel,
        .warm_up = farm_warm_up,
        .reconfigure = farm_reconfigure,
        .stop = farm_stop,
        .free = farm_free,
    };
    Farm *farm = must_new(Farm);

    *farm = (Farm){{&methods}, loop, config, &config->farm};
    list_init(&farm->trips);
    list_init(&farm->idle_links);
    list_init(&farm->trees);

    int r = grpc_server_init(&farm->server, &config->farm, problem);
    if (r < 0)
        farm_free(&farm->executor);
    else
        *executor = &farm->executor;
    return r;
}

int farm_try(const FarmConfig *config, Buffer *problem) {
    _cleanup_(grpc_server_deinit) GrpcServer server;
    _cleanup_(grpc_channel_close)
        GrpcChannel channel = {&server, MIN(config->timeout_ms, PROBE_TIMEOUT_MS), -1};
    int r = grpc_server_init(&server, config, problem);

    if (r < 0 || farm_ask_capabilities(&channel, config->instance ?: "") == 0)
        return r;
    buffer_printf(problem, "the farm at %s cannot be used: %s", config->url, channel.problem);
    return -EHOSTUNREACH;
}

#define COUNTER(name) FIELD(FarmCounters, name, NUMBER, .always = true)

static const Schema counters_schema =
    SCHEMA(FarmCounters, COUNTER(jobs), COUNTER(running), COUNTER(failed), COUNTER(errors),
           COUNTER(cancelled), COUNTER(uploaded_bytes));

cJSON *farm_stats(const Executor *executor) {
    const Farm *farm = farm_of(executor);
    cJSON *stats = must(schema_to_json(&counters_schema, &farm->counters));

    cJSON_AddNumberToObject(stats, "trip_seconds", (double)farm->trip_usec / 1e6);
    cJSON_AddBoolToObject(stats, "available", farm->rest_ms == 0);
    if (farm->last_error[0])
        cJSON_AddStringToObject(stats, "last_error", farm->last_error);
    return stats;
}
