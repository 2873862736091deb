#include "daemon/toolkit/check.h"

#include "daemon/toolkit/notices.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

#define RECHECK_AFTER_USEC 1000000

typedef struct Check {
    Toolkit *toolkit;
    const char *cache_folder;
    uint64_t started_usec, epoch;
    bool loads, watches;

    bool is_watched;
    const char *changed; /* a path, or the name of a tool that has been installed */
} Check;

static const char *find_change(Toolkit *toolkit) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        const WatchedFile *watched = &toolkit->tools[i];

        toolkit->awaited = watched->path ?: toolkit->root;
        if (watched->path && !file_stamp_equal(file_stamp(watched->path), watched->file.stamp))
            return watched->path;
        if (!watched->path && i < TOOL_COUNT && toolkit->root &&
            toolkit_find_tool(toolkit->root, (Tool)i, &arena))
            return tool_names[i];
    }
    return NULL;
}

static bool watch_files(Toolkit *toolkit) {
    bool is_watched = true;

    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        const char *path = toolkit->awaited = toolkit->tools[i].path;

        is_watched &= !path || notices_watch(path);
    }
    return is_watched;
}

static void run_check(void *context) {
    Check *check = context;

    if (check->loads) {
        toolkit_load(check->toolkit, check->cache_folder);
        check->started_usec = now_usec();
    }
    check->is_watched = check->watches && watch_files(check->toolkit);
    check->changed = find_change(check->toolkit);
}

/* Only as many as there are now, since one that is woken may wait again. */
static void wake_waiters(Toolkit *toolkit) {
    size_t count = 0;

    list_foreach (ToolkitWaiter, waiter, &toolkit->waiters, link)
        count++;
    for (; count > 0 && !list_is_empty(&toolkit->waiters); count--) {
        ToolkitWaiter *waiter = container_of(toolkit->waiters.next, ToolkitWaiter, link);

        list_unlink(&waiter->link);
        waiter->wake(waiter);
    }
}

static void on_checked(void *context) {
    _cleanup_free_ Check *check = context;
    Toolkit *toolkit = check->toolkit;

    if (check->loads)
        log_at(toolkit->problem ? LOG_ERR : LOG_INFO, "toolkit", "name", toolkit->name, "root",
               toolkit->root, "nvvm", toolkit->tools[TOOL_NVVM].path, "problem", toolkit->problem);
    if (toolkit->hung)
        log_event("toolkit-answers", "root", toolkit->root);
    if (check->changed)
        log_event("tool-changed", "path", check->changed);
    if (check->watches) {
        toolkit->watched_usec = check->started_usec;
        toolkit->watched_epoch = check->epoch;
        toolkit->is_watched = check->is_watched;
    }

    toolkit->stale |= check->changed != NULL;
    toolkit->checked_usec = check->started_usec;
    toolkit->loading = toolkit->checking = toolkit->hung = false;
    wake_waiters(toolkit);
    toolkit_unref(toolkit);
}

static void on_stuck(void *context) {
    Toolkit *toolkit = ((Check *)context)->toolkit;

    log_at(LOG_ERR, "toolkit-hangs", "root", toolkit->root, "path", toolkit->awaited);
    toolkit->hung = true;
    wake_waiters(toolkit);
}

static void start_check(Toolkit *toolkit, uv_loop_t *loop, const char *cache_folder) {
    static const RiskyWork work = {run_check, on_checked, on_stuck};

    if (toolkit->checking)
        return;
    toolkit->checking = true;

    Check *check = must_new(Check);
    notices_collect();
    *check = (Check){toolkit_ref(toolkit), cache_folder, now_usec(), notices_epoch(),
                     .loads = cache_folder != NULL};
    check->watches = check->epoch != toolkit->watched_epoch ||
                     check->started_usec >= toolkit->watched_usec + RECHECK_AFTER_USEC;
    offload_risky(loop, &work, toolkit->file_timeout_ms, check);
}

void toolkit_start_loading(Toolkit *toolkit, uv_loop_t *loop, const char *cache_folder) {
    toolkit->loading = true;
    start_check(toolkit, loop, arena_strdup(&toolkit->arena, cache_folder));
}

bool toolkit_await_check(Toolkit *toolkit, uv_loop_t *loop, ToolkitWaiter *waiter) {
    if (toolkit->stale || toolkit->hung ||
        (!toolkit->loading && toolkit->checked_usec >= waiter->since_usec))
        return true;
    list_append(&toolkit->waiters, &waiter->link);
    start_check(toolkit, loop, NULL);
    return false;
}

void toolkit_keep_checking(Toolkit *toolkit, uv_loop_t *loop) {
    if (uv_now(loop) * 1000 >= toolkit->checked_usec + RECHECK_AFTER_USEC)
        start_check(toolkit, loop, NULL);
}

bool toolkit_is_known_unchanged(Toolkit *toolkit, uv_loop_t *loop) {
    if (toolkit->stale || !toolkit->is_watched || toolkit->watched_epoch != notices_epoch())
        return false;
    /* For the one change without a notice: a write to a mapping that is still open. */
    toolkit_keep_checking(toolkit, loop);
    return true;
}
