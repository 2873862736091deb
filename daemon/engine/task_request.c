/* Those who wait for a task: how they join it, are answered, leave it, and pass it on. */

#include "daemon/engine/task_private.h"

void requester_init(Requester *requester, Engine *engine, User *user, const char *domain,
                    void (*wake)(Requester *requester, bool tool_changed)) {
    *requester = (Requester){engine, user, .wake = wake};
    stpcpy(requester->domain, domain);
    list_init(&requester->due);
    list_init(&requester->held);
}

void requester_wake_later(Requester *requester) {
    if (list_is_empty(&requester->due))
        list_append(&requester->engine->due_requesters, &requester->due);
}

static void step_request_settle(StepRequest *request, Result *result, CacheUse use) {
    Step step = request->step;
    Counters *counters = &request->requester->user->counters;

    request->result = result_ref(result);
    request->use = step_is_cached(step) ? use : CACHE_HIT;
    counters->steps[step].hits += use == CACHE_HIT;
    counters->steps[step].joined += use == CACHE_JOINED;
    if (request->use != CACHE_MISS)
        counters->saved_usec += result->worker_usec;
}

static Result *recall(const Requester *requester, const Address *address, Step step) {
    Engine *engine = requester->engine;
    _cleanup_(blob_unrefp) Blob *stored =
        memory_tier_get(engine->results, address->domain, digest_bytes(&address->key));

    if (stored)
        disk_tier_touch(engine->disk, address);
    else
        stored = crash_recall(engine, requester->user, &address->key);
    return stored ? result_open(stored, step) : NULL;
}

/* The largest goes first. */
static uint64_t size_in_queue(const Recipe *recipe) {
    return step_table[recipe->step].is_planning ? UINT64_MAX : recipe->input_size;
}

void step_request_start(StepRequest *request, Requester *requester, const Recipe *recipe) {
    Address address = {.owner = requester->user->uid, .key = recipe->key};

    *request = (StepRequest){
        .requester = requester, .inputs = recipe->inputs, .step = recipe->step, .key = recipe->key};
    stpcpy(address.domain, requester->domain);

    _cleanup_(result_unrefp) Result *known = recall(requester, &address, recipe->step);
    if (known) {
        step_request_settle(request, known, CACHE_HIT);
        return;
    }

    request->entry = (QueueEntry){.share = &requester->user->share,
                                  .priority = requester->priority,
                                  .batch = requester->batch,
                                  .size = size_in_queue(recipe)};
    request->task = task_find_or_new(requester, recipe, &address);
    list_init(&request->entry.link);
    list_append(&request->task->requests, &request->link);
    if (request->task->state == TASK_QUEUED)
        queue_add(&requester->engine->queue, &request->entry);
}

static void step_request_leave(StepRequest *request) {
    list_unlink(&request->link);
    queue_remove(&request->entry);
    request->task = NULL;
}

void step_request_finish(StepRequest *request, Result *result, CacheUse use) {
    Requester *requester = request->requester;

    step_request_leave(request);
    if (result)
        step_request_settle(request, result, use);
    requester->has_had_a_turn |= use == CACHE_MISS;
    requester->tool_changed |= !result;
    requester_wake_later(requester);
}

void step_request_deinit(StepRequest *request) {
    Task *task = request->task;

    result_unref(TAKE_PTR(request->result));
    if (!task)
        return;
    step_request_leave(request);
    if (list_is_empty(&task->requests) &&
        (list_is_empty(&task->held) || task->state != TASK_RUNNING))
        task_cancel(task);
}

bool step_request_is_slow(const StepRequest *request) {
    return request->task && request->task->is_slow;
}

void task_unhold(Task *task) {
    task->engine->held_tasks -= !list_is_empty(&task->held);
    list_unlink(&task->held);
}

static void task_hold(Task *task, Requester *heir) {
    task_unhold(task);
    list_append(&heir->held, &task->held);
    task->engine->held_tasks++;
}

void step_request_bequeath(StepRequest *request, Requester *heir) {
    if (request->task && request->task->state == TASK_RUNNING)
        task_hold(request->task, heir);
}

void requester_bequeath(Requester *requester, Requester *heir) {
    list_foreach (Task, task, &requester->held, held)
        task_hold(task, heir);
}

void requester_release(Requester *heir) {
    list_foreach (Task, task, &heir->held, held) {
        task_unhold(task);
        if (list_is_empty(&task->requests))
            task_cancel(task);
    }
}
