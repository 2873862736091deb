#include "daemon/engine/task_private.h"

#include "daemon/toolkit/notices.h"
#include "daemon/util/log.h"

/* After this long, a job's requesters are told that it is slow. */
#define SLOW_MS 5000

static uint64_t hash_of(const char *domain, const Digest *key) {
    return table_hash(digest_bytes(key), table_hash(bytes_of_string(domain), 0));
}

static void on_task_closed(uv_handle_t *timer) {
    Task *task = timer->data;

    toolkit_unref(task->job.toolkit);
    arena_deinit(&task->arena);
    free(task);
}

/* No request can join it from here on, and its memory goes at the end of the loop's round. */
static void task_end(Task *task) {
    task->state = TASK_ENDED;
    task_unhold(task);
    table_remove(&task->engine->tasks, &task->node);
    remote_lease_release(TAKE_PTR(task->lease));
    uv_close((uv_handle_t *)&task->timer, on_task_closed);
}

/* Without a result, the requesters start over. After a miss, all but the first have joined. */
static void task_finish(Task *task, Result *result, CacheUse use) {
    StepRequest *request;

    task_end(task);
    while ((request = list_first(&task->requests, StepRequest, link))) {
        step_request_finish(request, result, use);
        use = MAX(use, CACHE_JOINED);
    }
}

/* False if the blob is not a result of this step. */
static bool finish_with(Task *task, Blob *stored, CacheUse use) {
    _cleanup_(result_unrefp) Result *result = stored ? result_open(stored, task->job.step) : NULL;
    const Address *address = &task->address;

    if (!result)
        return false;
    if (step_is_cached(task->job.step) && status_is_cacheable(result->meta.status))
        memory_tier_put(task->engine->results, address->domain, address->owner,
                        digest_bytes(&address->key), stored);
    task_finish(task, result, use);
    return true;
}

static void wait_for_thread(Task *task, Turn kept) {
    task->state = TASK_ON_THREAD;
    task->kept = kept;
    if (kept.share)
        queue_expect(&task->engine->queue, kept);
}

static void come_off_thread(Task *task) {
    if (task->kept.share)
        queue_stop_expecting(task->kept);
}

/* Store. The answer waits for the disk, so that what a client has seen outlives a SIGKILL. */

/* Logs a change, not every failure. */
static void note_disk_health(Engine *engine, int error) {
    if (engine->is_disk_failing != (error < 0))
        log_at(error < 0 ? LOG_WARNING : LOG_INFO,
               error < 0 ? "cache-unwritable" : "cache-writable", "folder",
               engine->config->cache_dir, "reason", error < 0 ? strerror(-error) : NULL);
    engine->is_disk_failing = error < 0;
}

static void on_stored(void *context, const DiskAccess *access) {
    Task *task = context;
    Engine *engine = task->engine;

    come_off_thread(task);
    if (task->is_cacheable)
        note_disk_health(engine, access->error);
    if (task->is_cacheable && access->answer && task->space)
        remote_publish(engine->remote, task->space, &task->address.key, access->value,
                       TAKE_PTR(task->lease));

    CacheUse fetched = task->waiting_since_ms ? CACHE_JOINED : CACHE_HIT;
    finish_with(task, access->value, access->answer ? CACHE_MISS : fetched);
}

static void store(Task *task, Turn kept, DiskAccess access) {
    access.address = task->address;
    access.skips_disk = !task->is_cacheable;
    wait_for_thread(task, kept);
    disk_queue_add(&task->engine->disk_queue, access, on_stored, task);
}

void task_adopt(Task *task, Blob *stored) {
    task->is_cacheable = true;
    store(task, (Turn){0}, (DiskAccess){.value = stored});
}

/* Run. */

static void learn_cost(const Task *task) {
    StepCost *cost = &task->engine->costs[task->job.step];

    cost->usec = cost->usec ? (7 * cost->usec + task->worker_usec) / 8 : task->worker_usec;
    cost->input_size =
        cost->input_size ? (7 * cost->input_size + task->input_size) / 8 : task->input_size;
}

uint64_t task_expected_usec(const Task *task) {
    const StepCost *cost = &task->engine->costs[task->job.step];

    return cost->usec * MAX(task->input_size / MAX(cost->input_size, 1), 1);
}

/* Only while it runs: a queued task would keep a request's bytes after their charge has gone. */
static void hold_inputs(Task *task) {
    const StepRequest *first = container_of(task->requests.next, StepRequest, link);
    BytesList *blobs = &task->job.frame.blobs;

    task->job.owners = arena_new(&task->arena, Blob *, first->inputs.count);
    array_foreach (artifact, &first->inputs) {
        task->job.owners[blobs->count] = blob_ref(artifact->owner);
        *array_push(&task->arena, blobs) = artifact->input.data;
    }
}

static void release_inputs(Task *task) {
    BytesList *blobs = &task->job.frame.blobs;

    while (blobs->count > 0)
        blob_unref(task->job.owners[--blobs->count]);
}

void task_end_turn(Task *task) {
    uint64_t started_usec = TAKE(task->job.started_usec, 0);

    task_leave_farm(task);
    release_inputs(task);
    uv_timer_stop(&task->timer);
    task->is_slow = false;
    task->worker_usec = started_usec ? now_usec() - started_usec : 0;
    task->runner->counters.steps[task->job.step].usec += task->worker_usec;
    queue_finish(&task->engine->queue, &task->runner->share, task->worker_usec);
}

static void give_up(Task *task, Blob *failure) {
    finish_with(task, failure, CACHE_MISS);
    blob_unref(failure);
}

/* A job that ran out of time would only do so again, and take as long. */
static void on_failure(Task *task, const JobOutcome *outcome) {
    Blob *failure = result_encode_failure(&outcome->meta, outcome->stderr_tail);

    if (outcome->meta.status == STATUS_TIMEOUT && task->worker_usec > 0 &&
        step_is_cached(task->job.step))
        crash_remember(task->engine, task->runner, &task->address.key, failure);
    give_up(task, failure);
}

static void on_death(Task *task, const JobOutcome *outcome) {
    Engine *engine = task->engine;

    task->runner->counters.crashes++;
    Blob *verdict = crash_judge(&task->deaths, task->job.step, outcome);
    if (!verdict) {
        task_enqueue(task);
        return;
    }
    if (outcome->ending == ENDING_FAULTED && step_is_cached(task->job.step))
        crash_remember(engine, task->runner, &task->address.key, verdict);
    give_up(task, verdict);
}

/* A worker outlives a tool that it runs, and reports the tool's death as its answer. */
static bool is_first_death_of_tool(Task *task, const JobOutcome *outcome) {
    return outcome->ending == ENDING_ANSWERED && outcome->meta.status == STATUS_CRASHED &&
           ++task->deaths.others < 2;
}

static void judge_outcome(Task *task, const JobOutcome *outcome) {
    const Job *job = &task->job;

    if (job->toolkit->stale) {
        task_finish(task, NULL, CACHE_MISS);
    } else if (job->toolkit->hung) {
        on_failure(task, &(JobOutcome){.meta = {STATUS_NO_TOOLKIT,
                                                toolkit_problem(job->toolkit, &task->arena)}});
    } else if (is_first_death_of_tool(task, outcome)) {
        task_enqueue(task);
    } else if (outcome->ending == ENDING_ANSWERED) {
        learn_cost(task);
        task->is_cacheable = step_is_cached(job->step) && status_is_cacheable(outcome->meta.status);
        store(task, (Turn){&task->runner->share, task->priority},
              (DiskAccess){.answer = outcome->frame, .worker_usec = task->worker_usec});
    } else if (outcome->ending == ENDING_FAILED) {
        on_failure(task, outcome);
    } else {
        on_death(task, outcome);
    }
}

static void on_tools_checked(ToolkitWaiter *waiter) {
    Task *task = container_of(waiter, Task, checked);

    if (!toolkit_await_check(task->job.toolkit, task->engine->loop, waiter))
        return;

    _cleanup_(blob_unrefp) Blob *frame = task->outcome.frame;
    come_off_thread(task);
    judge_outcome(task, &task->outcome);
}

/* What a job gave counts only if its tools were still the same when it had ended. */
static void check_tools(Task *task, const JobOutcome *outcome) {
    const char *message = outcome->meta.message;

    /* As a rule the kernel vouches for them, which saves the trip to a thread. */
    notices_collect();
    if (toolkit_is_known_unchanged(task->job.toolkit, task->engine->loop)) {
        judge_outcome(task, outcome);
        return;
    }

    task->outcome = (JobOutcome){
        .ending = outcome->ending,
        .frame = outcome->frame ? blob_ref(outcome->frame) : NULL,
        .meta = {outcome->meta.status, message ? arena_strdup(&task->arena, message) : NULL},
        .stderr_tail =
            BYTES(arena_copy(&task->arena, outcome->stderr_tail), outcome->stderr_tail.size),
    };
    task->checked = (ToolkitWaiter){.since_usec = now_usec(), .wake = on_tools_checked};
    wait_for_thread(task, (Turn){&task->runner->share, task->priority});
    on_tools_checked(&task->checked);
}

static void on_outcome(Job *job, const JobOutcome *outcome) {
    Task *task = container_of(job, Task, job);

    task_end_turn(task);
    task->runner->counters.steps[job->step].jobs += task->worker_usec > 0;
    if (task->engine->config->log_requests)
        log_event("job", "uid", DECIMAL(task->runner->uid), "step", step_table[job->step].name,
                  "status", status_names[outcome->meta.status], "usec", DECIMAL(task->worker_usec));
    check_tools(task, outcome);
}

static void on_slow(uv_timer_t *timer) {
    Task *task = timer->data;

    task->is_slow = true;
    list_foreach (StepRequest, request, &task->requests, link)
        requester_wake_later(request->requester);
}

void task_run(Task *task) {
    Executor *executor = task->engine->executor;

    task->state = TASK_RUNNING;
    hold_inputs(task);
    uv_timer_start(&task->timer, on_slow, SLOW_MS, 0);
    if (task->place == AT_FARM)
        task_send_to_farm(task);
    else
        executor->methods->run(executor, &task->job);
}

/* Queue. */

void task_enqueue(Task *task) {
    if (list_is_empty(&task->requests)) {
        task_end(task);
        return;
    }
    task->state = TASK_QUEUED;
    list_foreach (StepRequest, request, &task->requests, link)
        queue_add(&task->engine->queue, &request->entry);
}

static bool can_start(const QueueEntry *entry) {
    const Task *task = container_of(entry, StepRequest, entry)->task;
    const Executor *executor = task->engine->executor;

    return executor->methods->can_run(executor, &task->job);
}

static bool can_overtake(const QueueEntry *entry) {
    const StepRequest *request = container_of(entry, StepRequest, entry);

    return step_table[request->step].is_planning && !list_is_empty(&request->requester->held) &&
           can_start(entry);
}

bool task_start_next(Engine *engine) {
    size_t capacity = engine->executor->methods->capacity(engine->executor) + engine->turns_at_farm;
    QueueEntry *entry = queue_take(&engine->queue, capacity, can_start);

    if (!entry && engine->held_tasks > 0)
        entry = queue_take(&engine->queue, capacity + 1, can_overtake);
    entry = entry ?: task_take_for_farm(engine);
    if (!entry)
        return false;

    StepRequest *first = container_of(entry, StepRequest, entry);
    Task *task = first->task;

    task->runner = first->requester->user;
    task->priority = entry->priority;
    list_foreach (StepRequest, request, &task->requests, link)
        queue_remove(&request->entry);
    if (!task->lease && task_should_ask_remote(task) && remote_has_leases(engine->remote))
        task_ask_remote(task, TASK_CLAIMING);
    else
        task_run(task);
    return true;
}

/* Look up. */

static void on_disk(void *context, const DiskAccess *access) {
    Task *task = context;

    come_off_thread(task);
    task->address.owner = access->address.owner;
    if (finish_with(task, access->value, CACHE_HIT))
        return;

    if (list_is_empty(&task->requests))
        task_end(task);
    else if (task_should_ask_remote(task))
        task_ask_remote(task, TASK_FETCHING);
    else
        task_enqueue(task);
}

static Job job_for(Task *task, const Requester *requester, const Recipe *recipe) {
    Bytes spec = BYTES(arena_copy(&task->arena, buffer_bytes(&recipe->spec)), recipe->spec.size);

    return (Job){
        .toolkit = toolkit_ref(requester->toolkit),
        .domain = task->address.domain,
        .step = recipe->step,
        .frame = {.type = FRAME_JOB, .meta = spec},
        /* Where everyone shares, an input may spoil nothing but its own entry. */
        .single_use_worker = recipe->single_use_worker || streq(requester->domain, DOMAIN_OF_ALL),
        .is_portable = recipe->is_portable,
        .done = on_outcome,
    };
}

static Task *task_new(const Requester *requester, const Recipe *recipe, const Address *address) {
    Engine *engine = requester->engine;
    const char *space = config_namespace_of(engine->config, address->domain);
    Task *task = must_new(Task);

    *task = (Task){.engine = engine,
                   .arena = MUST_ARENA,
                   .address = *address,
                   .input_size = recipe->input_size};
    task->job = job_for(task, requester, recipe);
    list_init(&task->requests);
    list_init(&task->held);
    list_init(&task->away);
    uv_timer_init(engine->loop, &task->timer);
    task->timer.data = task;
    table_insert(&engine->tasks, &task->node, hash_of(address->domain, &address->key));

    if (!step_is_cached(recipe->step)) {
        task->state = TASK_QUEUED;
        return task;
    }
    if (space && engine->config->remote.url)
        task->space = arena_strdup(&task->arena, space);
    wait_for_thread(task, (Turn){requester->has_had_a_turn ? &requester->user->share : NULL,
                                 requester->priority});
    disk_queue_add(&engine->disk_queue, (DiskAccess){task->address}, on_disk, task);
    return task;
}

Task *task_find_or_new(const Requester *requester, const Recipe *recipe, const Address *address) {
    Table *tasks = &requester->engine->tasks;

    table_foreach_match (Task, task, tasks, hash_of(address->domain, &address->key), node)
        if (address_equal(&task->address, address))
            return task;
    return task_new(requester, recipe, address);
}

/* Cancel. A task that is on a thread goes on, and finds nobody when it comes back. */

void task_cancel(Task *task) {
    Executor *executor = task->engine->executor;

    if (task->state == TASK_ON_THREAD || task->state == TASK_ENDED)
        return;

    if (task->state == TASK_FETCHING || task->state == TASK_CLAIMING)
        remote_call_cancel(task->call);
    if (task->state == TASK_RUNNING && task->place != AT_FARM)
        executor->methods->cancel(executor, &task->job);
    if (task->state == TASK_RUNNING || task->state == TASK_CLAIMING)
        task_end_turn(task);
    task_end(task);
}
