#include "daemon/engine/task_private.h"

#include "daemon/util/log.h"
#include "daemon/util/offload.h"

static bool is_cached(Step step) {
    return step != STEP_PROBE;
}

static uint64_t hash_of(const char *domain, const Digest *key) {
    return table_hash(digest_bytes(key), table_hash(bytes_of_string(domain), 0));
}

static void on_task_closed(uv_handle_t *poll) {
    Task *task = poll->data;

    blob_unref(task->answer);
    blob_unref(task->sealed);
    toolkit_unref(task->assignment.toolkit);
    arena_deinit(&task->arena);
    free(task);
}

/* No need can join it from here on, and its memory goes at the end of the loop's round. */
static void task_end(Task *task) {
    task->state = TASK_ENDED;
    table_remove(&task->daemon->tasks, &task->node);
    remote_lease_release(TAKE_PTR(task->lease));
    uv_close((uv_handle_t *)&task->poll, on_task_closed);
}

static void need_settle(Need *need, Result *result, Step step, CacheUse use) {
    Counters *counters = &need->asker->user->counters;

    need->result = result_ref(result);
    need->use = is_cached(step) ? use : CACHE_HIT;
    counters->steps[step].hits += use == CACHE_HIT;
    counters->steps[step].joined += use == CACHE_JOINED;
    if (need->use != CACHE_MISS)
        counters->saved_usec += result->worker_usec;
}

static void need_leave(Need *need) {
    list_unlink(&need->link);
    queue_remove(&need->ticket);
    need->task = NULL;
}

/* Without a result, the askers start over. After a miss, all but the first have joined. */
static void task_finish(Task *task, Result *result, CacheUse use) {
    Need *need;

    task_end(task);
    while ((need = list_first(&task->needs, Need, link))) {
        Asker *asker = need->asker;

        need_leave(need);
        if (result)
            need_settle(need, result, task->assignment.step, use);
        asker->has_had_a_turn |= use == CACHE_MISS;
        asker->tool_changed |= !result;
        if (list_is_empty(&asker->due))
            list_append(&task->daemon->due_askers, &asker->due);
        use = MAX(use, CACHE_JOINED);
    }
}

/* False if the blob is not a result of this step. */
static bool finish_with(Task *task, Blob *sealed, CacheUse use) {
    _cleanup_(result_unrefp) Result *result =
        sealed ? result_open(sealed, task->assignment.step) : NULL;
    const Address *address = &task->address;

    if (!result)
        return false;
    if (is_cached(task->assignment.step) && status_is_lasting(result->meta.status))
        memory_tier_put(task->daemon->results, address->domain, address->owner,
                        digest_bytes(&address->key), sealed);
    task_finish(task, result, use);
    return true;
}

static void go_on_thread(Task *task, Turn kept, OffloadFunction *work, OffloadFunction *done) {
    task->state = TASK_ON_THREAD;
    task->kept = kept;
    if (kept.share)
        queue_expect(&task->daemon->queue, kept);
    offload(task->daemon->loop, work, done, task);
}

static void come_off_thread(Task *task) {
    if (task->kept.share)
        queue_stop_expecting(task->kept);
}

/* Store. The answer waits for the disk, so that what a client has seen outlives a SIGKILL. */

static void store(void *context) {
    Task *task = context;

    if (task->answer)
        task->sealed = must(result_seal(blob_bytes(task->answer), task->worker_usec));
    if (task->is_lasting)
        task->write_error =
            disk_tier_put(task->daemon->disk, &task->address, blob_bytes(task->sealed));
}

/* Logs a change, not every failure. */
static void note_disk_health(Daemon *daemon, int error) {
    if (daemon->is_disk_failing != (error < 0))
        log_event(error < 0 ? "cache-unwritable" : "cache-writable", "folder",
                  daemon->config->cache_dir, "reason", error < 0 ? strerror(-error) : NULL);
    daemon->is_disk_failing = error < 0;
}

static void on_stored(void *context) {
    Task *task = context;
    Daemon *daemon = task->daemon;

    come_off_thread(task);
    if (task->is_lasting)
        note_disk_health(daemon, task->write_error);
    if (task->is_lasting && task->answer && task->space)
        remote_publish(daemon->remote, task->space, &task->address.key, task->sealed,
                       TAKE_PTR(task->lease));

    CacheUse fetched = task->waiting_since_ms ? CACHE_JOINED : CACHE_HIT;
    finish_with(task, task->sealed, task->answer ? CACHE_MISS : fetched);
}

void task_adopt(Task *task, Blob *sealed) {
    task->sealed = blob_ref(sealed);
    task->is_lasting = true;
    go_on_thread(task, (Turn){0}, store, on_stored);
}

/* Run. */

/* Only while it runs: a queued task would keep a request's bytes after their charge has gone. */
static void hold_inputs(Task *task) {
    const Need *first = container_of(task->needs.next, Need, link);
    BytesList *blobs = &task->assignment.frame.blobs;

    task->assignment.owners = arena_new(&task->arena, Blob *, first->inputs.count);
    array_foreach (artifact, &first->inputs) {
        task->assignment.owners[blobs->count] = blob_ref(artifact->owner);
        *array_push(&task->arena, blobs) = artifact->input.data;
    }
}

static void release_inputs(Task *task) {
    BytesList *blobs = &task->assignment.frame.blobs;

    while (blobs->count > 0)
        blob_unref(task->assignment.owners[--blobs->count]);
}

void task_end_turn(Task *task) {
    uint64_t started_usec = TAKE(task->assignment.started_usec, 0);

    release_inputs(task);
    task->worker_usec = started_usec ? now_usec() - started_usec : 0;
    task->runner->counters.steps[task->assignment.step].usec += task->worker_usec;
    queue_finish(&task->daemon->queue, &task->runner->share, task->worker_usec);
}

static void give_up(Task *task, Blob *failure) {
    task->sealed = failure;
    finish_with(task, failure, CACHE_MISS);
}

static void on_death(Task *task, const Outcome *outcome) {
    Daemon *daemon = task->daemon;

    task->runner->counters.crashes++;
    Blob *verdict = crash_judge(&task->deaths, task->assignment.step, outcome);
    if (!verdict) {
        task_enqueue(task);
        return;
    }
    if (outcome->ending == ENDING_FAULTED && is_cached(task->assignment.step))
        crash_remember(daemon, task->runner, &task->address.key, verdict);
    give_up(task, verdict);
}

/* A worker outlives a tool that it runs, and reports the tool's death as its answer. */
static bool is_first_death_of_tool(Task *task, const Outcome *outcome) {
    return outcome->ending == ENDING_ANSWERED && outcome->meta.status == STATUS_CRASHED &&
           ++task->deaths.others < 2;
}

static void on_outcome(Assignment *assignment, const Outcome *outcome) {
    Task *task = container_of(assignment, Task, assignment);

    task_end_turn(task);
    task->runner->counters.steps[assignment->step].jobs += task->worker_usec > 0;
    if (task->daemon->config->log_requests)
        log_event("job", "uid", DECIMAL(task->runner->uid), "step", step_names[assignment->step],
                  "status", status_names[outcome->meta.status], "usec", DECIMAL(task->worker_usec));

    if (!toolkit_is_current(assignment->toolkit, ALL_TOOLS)) {
        task_finish(task, NULL, CACHE_MISS);
    } else if (is_first_death_of_tool(task, outcome)) {
        task_enqueue(task);
    } else if (outcome->ending == ENDING_ANSWERED) {
        task_learn_cost(task);
        task->answer = blob_ref(outcome->frame);
        task->is_lasting = is_cached(assignment->step) && status_is_lasting(outcome->meta.status);
        go_on_thread(task, (Turn){&task->runner->share, task->priority}, store, on_stored);
    } else if (outcome->ending == ENDING_FAILED) {
        give_up(task, result_seal_failure(&outcome->meta, outcome->last_words));
    } else {
        on_death(task, outcome);
    }
}

void task_run(Task *task) {
    task->state = TASK_RUNNING;
    hold_inputs(task);
    pool_run(&task->daemon->pool, &task->assignment);
}

/* Queue. */

void task_enqueue(Task *task) {
    task->state = TASK_QUEUED;
    list_foreach (Need, need, &task->needs, link)
        queue_add(&task->daemon->queue, &need->ticket);
}

static bool can_start(const Ticket *ticket) {
    const Task *task = container_of(ticket, Need, ticket)->task;

    return pool_can_run(&task->daemon->pool, &task->assignment);
}

static bool start_next_task(Daemon *daemon) {
    Ticket *ticket = queue_take(&daemon->queue, daemon->config->workers, can_start);

    if (!ticket)
        return false;

    Need *first = container_of(ticket, Need, ticket);
    Task *task = first->task;

    task->runner = first->asker->user;
    task->priority = ticket->priority;
    list_foreach (Need, need, &task->needs, link)
        queue_remove(&need->ticket);
    if (!task->lease && task_should_ask_remote(task) && remote_has_leases(daemon->remote))
        task_ask_remote(task, TASK_CLAIMING);
    else
        task_run(task);
    return true;
}

static void wake_askers(Daemon *daemon) {
    Asker *asker;

    while ((asker = list_first(&daemon->due_askers, Asker, due))) {
        list_unlink(&asker->due);
        asker->wake(asker, TAKE(asker->tool_changed, false));
    }
}

/* A task that cannot start ends at once, so there may be more to wake after each. */
void tasks_dispatch(Daemon *daemon) {
    do
        wake_askers(daemon);
    while (start_next_task(daemon));
}

/* Look up. */

static void read_disk(void *context) {
    Task *task = context;
    uint32_t owner;

    task->sealed = disk_tier_get(task->daemon->disk, &task->address, &owner);
    if (task->sealed)
        task->address.owner = owner;
}

static void on_disk(void *context) {
    Task *task = context;

    come_off_thread(task);
    if (finish_with(task, task->sealed, CACHE_HIT))
        return;

    blob_unref(TAKE_PTR(task->sealed));
    if (list_is_empty(&task->needs))
        task_end(task);
    else if (task_should_ask_remote(task))
        task_ask_remote(task, TASK_FETCHING);
    else
        task_enqueue(task);
}

static Assignment assignment_for(Task *task, const Asker *asker, const Recipe *recipe) {
    Bytes spec = BYTES(arena_copy(&task->arena, buffer_bytes(&recipe->spec)), recipe->spec.size);

    return (Assignment){
        .toolkit = toolkit_ref(asker->toolkit),
        .domain = task->address.domain,
        .step = recipe->step,
        .frame = {.type = FRAME_JOB, .meta = spec},
        /* Where everyone shares, an input may spoil nothing but its own entry. */
        .spoils_worker = recipe->spoils_worker || streq(asker->domain, DOMAIN_OF_ALL),
        .done = on_outcome,
    };
}

static Task *task_new(const Asker *asker, const Recipe *recipe, const Address *address) {
    Daemon *daemon = asker->daemon;
    const char *space = config_namespace_of(daemon->config, address->domain);
    Task *task = must_new(Task);

    *task = (Task){.daemon = daemon,
                   .arena = MUST_ARENA,
                   .address = *address,
                   .input_size = recipe->input_size};
    task->assignment = assignment_for(task, asker, recipe);
    list_init(&task->needs);
    uv_timer_init(daemon->loop, &task->poll);
    task->poll.data = task;
    table_insert(&daemon->tasks, &task->node, hash_of(address->domain, &address->key));

    if (!is_cached(recipe->step)) {
        task->state = TASK_QUEUED;
        return task;
    }
    if (space && daemon->config->remote.url)
        task->space = arena_strdup(&task->arena, space);
    go_on_thread(task, (Turn){asker->has_had_a_turn ? &asker->user->share : NULL, asker->priority},
                 read_disk, on_disk);
    return task;
}

static Task *find_task(Daemon *daemon, const Address *address) {
    table_foreach_match (Task, task, &daemon->tasks, hash_of(address->domain, &address->key), node)
        if (address_equal(&task->address, address))
            return task;
    return NULL;
}

static Result *recall(const Asker *asker, const Address *address, Step step) {
    Daemon *daemon = asker->daemon;
    _cleanup_(blob_unrefp) Blob *sealed =
        memory_tier_get(daemon->results, address->domain, digest_bytes(&address->key));

    if (sealed)
        disk_tier_touch(daemon->disk, address);
    else
        sealed = crash_recall(daemon, asker->user, &address->key);
    return sealed ? result_open(sealed, step) : NULL;
}

/* Preparing is quick, and only its output tells how much work a module is. So it goes first. */
static uint64_t size_in_queue(const Recipe *recipe) {
    return recipe->step == STEP_PREPARE ? UINT64_MAX : recipe->input_size;
}

void need_start(Need *need, Asker *asker, const Recipe *recipe) {
    Address address = {.owner = asker->user->uid, .key = recipe->key};

    *need = (Need){.asker = asker, .inputs = recipe->inputs};
    stpcpy(address.domain, asker->domain);

    _cleanup_(result_unrefp) Result *known = recall(asker, &address, recipe->step);
    if (known) {
        need_settle(need, known, recipe->step, CACHE_HIT);
        return;
    }

    need->ticket = (Ticket){.share = &asker->user->share,
                            .priority = asker->priority,
                            .batch = asker->batch,
                            .size = size_in_queue(recipe)};
    need->task = find_task(asker->daemon, &address) ?: task_new(asker, recipe, &address);
    list_init(&need->ticket.link);
    list_append(&need->task->needs, &need->link);
    if (need->task->state == TASK_QUEUED)
        queue_add(&asker->daemon->queue, &need->ticket);
}

/* Cancel. A task that is on a thread goes on, and finds nobody when it comes back. */

static void task_cancel(Task *task) {
    if (task->state == TASK_ON_THREAD || task->state == TASK_ENDED)
        return;

    if (task->state == TASK_FETCHING || task->state == TASK_CLAIMING)
        remote_call_cancel(task->call);
    if (task->state == TASK_RUNNING)
        pool_cancel(&task->assignment);
    if (task->state == TASK_RUNNING || task->state == TASK_CLAIMING)
        task_end_turn(task);
    task_end(task);
}

void need_deinit(Need *need) {
    Task *task = need->task;

    result_unref(TAKE_PTR(need->result));
    if (!task)
        return;
    need_leave(need);
    if (list_is_empty(&task->needs))
        task_cancel(task);
}
