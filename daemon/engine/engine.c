#include "daemon/engine/engine.h"

#include "daemon/engine/task_private.h"
#include "daemon/util/log.h"

TierLimits half_of_memory(const Config *config) {
    return (TierLimits){config->memory_size / 2, howmany(config->memory_entries, 2),
                        howmany(config->cache_size, 2)};
}

static TierLimits disk_limits(const Config *config) {
    return (TierLimits){config->disk_size, config->disk_entries, config->cache_size};
}

void engine_init(Engine *engine, uv_loop_t *loop, const Config *config, Executor *executor,
                 Executor *farm, Remote *remote) {
    *engine = (Engine){
        .loop = loop,
        .config = config,
        .results = must(memory_tier_new(half_of_memory(config))),
        .crashes = must(memory_tier_new(NOTE_LIMITS)),
        .disk = must(disk_tier_new(config->cache_dir, disk_limits(config))),
        .remote = remote,
        .executor = executor,
        .farm = farm,
    };
    list_init(&engine->due_requesters);
    list_init(&engine->tasks_away);
    queue_init(&engine->queue);
    disk_queue_init(&engine->disk_queue, loop, engine->disk, config->file_timeout_ms);
}

void engine_stop(Engine *engine) {
    engine->executor->methods->stop(engine->executor);
    if (engine->farm)
        engine->farm->methods->stop(engine->farm);
}

void engine_deinit(Engine *engine) {
    engine->executor->methods->free(engine->executor);
    if (engine->farm)
        engine->farm->methods->free(engine->farm);
    table_deinit(&engine->tasks);
    disk_queue_deinit(&engine->disk_queue);
    memory_tier_free(engine->crashes);
    memory_tier_free(engine->results);
}

void engine_reconfigure(Engine *engine, const Config *config) {
    engine->config = config;
    /* A step that ran out of time may now be allowed more. */
    memory_tier_clear(engine->crashes, OWNER_ANY);
    memory_tier_set_limits(engine->results, half_of_memory(config));
    engine->disk_queue.timeout_ms = config->file_timeout_ms;
    disk_tier_set_limits(engine->disk, disk_limits(config));
    engine->executor->methods->reconfigure(engine->executor, config);
    if (engine->farm)
        engine->farm->methods->reconfigure(engine->farm, config);
}

void engine_warm_up(Engine *engine, Toolkit *toolkit) {
    engine->executor->methods->warm_up(engine->executor, toolkit);
}

static void wake_requesters(Engine *engine) {
    Requester *requester;

    while ((requester = list_first(&engine->due_requesters, Requester, due))) {
        list_unlink(&requester->due);
        requester->wake(requester, TAKE(requester->tool_changed, false));
    }
}

/* A task that cannot start ends at once, so there may be more to wake after each. */
void engine_dispatch(Engine *engine) {
    do
        wake_requesters(engine);
    while (task_start_next(engine) || task_overtake_late_action(engine));
}

void engine_forget(Engine *engine, uint32_t owner) {
    memory_tier_clear(engine->results, owner);
    memory_tier_clear(engine->crashes, owner);
}
