/*
 * A task's dealings with the farm. It goes there only while the local workers are full, and keeps
 * its user's turn meanwhile. Whatever is not a success is run again here, and only that counts.
 */

#include "daemon/engine/task_private.h"

static size_t local_turns(const Engine *engine) {
    return engine->queue.running - engine->turns_at_farm;
}

static bool has_local_room(const Engine *engine) {
    return local_turns(engine) < engine->executor->methods->capacity(engine->executor);
}

static bool can_go(const QueueEntry *entry) {
    Task *task = container_of(entry, StepRequest, entry)->task;
    const Executor *farm = task->engine->farm;

    task->job.expected_usec = task_expected_usec(task);
    return farm->methods->can_run(farm, &task->job);
}

QueueEntry *task_take_for_farm(Engine *engine) {
    const Executor *farm = engine->farm;

    if (!farm || has_local_room(engine) || engine->actions >= farm->methods->capacity(farm))
        return NULL;

    QueueEntry *entry = queue_take(&engine->queue, SIZE_MAX, can_go);
    if (entry) {
        container_of(entry, StepRequest, entry)->task->place = AT_FARM;
        engine->turns_at_farm++;
        engine->actions++;
    }
    return entry;
}

void task_leave_farm(Task *task) {
    Engine *engine = task->engine;

    if (!list_is_empty(&task->away))
        engine->farm->methods->cancel(engine->farm, &task->action);
    list_unlink(&task->away);
    engine->turns_at_farm -= task->place == AT_FARM;
    engine->actions -= task->place != AT_HOME;
    task->place = AT_HOME;
}

static void on_action(Job *action, const JobOutcome *outcome) {
    Task *task = container_of(action, Task, action);
    Executor *executor = task->engine->executor;
    bool runs_here_too = task->place == AT_BOTH;

    list_unlink(&task->away);
    task_leave_farm(task);
    if (outcome->ending == ENDING_ANSWERED) {
        if (runs_here_too)
            executor->methods->cancel(executor, &task->job);
        task->job.started_usec = action->started_usec;
        task->job.done(&task->job, outcome);
    } else if (!runs_here_too) {
        task->job.is_portable = false;
        task_end_turn(task);
        task_enqueue(task);
    }
}

void task_send_to_farm(Task *task) {
    Engine *engine = task->engine;

    task->action = task->job;
    task->action.done = on_action;
    list_append(&engine->tasks_away, &task->away);
    engine->farm->methods->run(engine->farm, &task->action);
}

bool task_overtake_late_action(Engine *engine) {
    if (list_is_empty(&engine->tasks_away) || !has_local_room(engine))
        return false;

    list_foreach (Task, task, &engine->tasks_away, away)
        if (task->place == AT_FARM && now_usec() >= task->action.late_usec) {
            task->place = AT_BOTH;
            task->job.is_portable = false;
            engine->turns_at_farm--;
            engine->executor->methods->run(engine->executor, &task->job);
            return true;
        }
    return false;
}
