/*
 * A task's dealings with the remote store. It claims the cluster's lease only once a worker is free
 * for it, so that daemons which want the same many steps share them out.
 */

#include "daemon/engine/task_private.h"

/* While another daemon holds the lease, the store is asked ever less often, between these. */
#define FIRST_POLL_MS 10
#define LAST_POLL_MS 250

bool task_should_ask_remote(const Task *task) {
    const Engine *engine = task->engine;
    uint64_t waited_ms = task->waiting_since_ms ? uv_now(engine->loop) - task->waiting_since_ms : 0;

    return task->space && waited_ms < engine->config->job_timeout_ms &&
           remote_worth_asking(engine->remote, task_expected_usec(task));
}

static void on_poll(uv_timer_t *timer) {
    task_enqueue(timer->data);
}

static void wait_for_holder(Task *task) {
    uint64_t now_ms = uv_now(task->engine->loop);

    task->state = TASK_WAITING;
    task->waiting_since_ms = task->waiting_since_ms ?: now_ms;
    uv_timer_start(&task->timer, on_poll,
                   MIN(FIRST_POLL_MS + (now_ms - task->waiting_since_ms) / 8, LAST_POLL_MS), 0);
}

static bool is_usable(Blob *stored, Step step) {
    _cleanup_(result_unrefp) Result *result = stored ? result_open(stored, step) : NULL;

    return result && status_is_cacheable(result->meta.status);
}

static void on_remote(void *context, RemoteAnswer answer) {
    Task *task = context;
    bool found = is_usable(answer.value, task->job.step);

    task->lease = answer.lease;
    if (task->state == TASK_CLAIMING && !found && !answer.held) {
        task_run(task);
        return;
    }

    if (task->state == TASK_CLAIMING)
        task_end_turn(task);
    if (found) {
        task_adopt(task, answer.value);
    } else if (answer.held) {
        wait_for_holder(task);
    } else {
        task_enqueue(task);
    }
}

void task_ask_remote(Task *task, TaskState state) {
    task->state = state;
    task->call = remote_fetch(task->engine->remote, task->space, &task->address.key,
                              state == TASK_CLAIMING, on_remote, task);
}
