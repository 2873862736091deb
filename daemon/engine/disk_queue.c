#include "daemon/engine/disk_queue.h"

#include "daemon/executor/result.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

#define MOST_RUNNING 4

typedef struct DiskOperation {
    List link;
    DiskQueue *queue;
    DiskAccess asked;       /* the loop's */
    DiskAccess access;      /* the thread's */
    DiskCallback *callback; /* NULL once it is stuck */
    void *context;
} DiskOperation;

static void start_waiting(DiskQueue *queue);

static void perform(DiskAccess *access, DiskTier *tier) {
    if (access->answer)
        access->value = must(result_encode(blob_bytes(access->answer), access->worker_usec));
    else if (access->value)
        blob_ref(access->value);

    if (access->skips_disk)
        return;
    if (access->value)
        access->error = disk_tier_put(tier, &access->address, blob_bytes(access->value));
    else
        access->value = disk_tier_get(tier, &access->address, &access->address.owner);
}

static DiskAccess without_disk(DiskAccess access) {
    access.skips_disk = true;
    access.error = -ETIMEDOUT;
    return access;
}

static void on_thread(void *context) {
    DiskOperation *operation = context;

    perform(&operation->access, operation->queue->tier);
}

static void on_stuck(void *context) {
    DiskOperation *operation = context;
    DiskQueue *queue = operation->queue;
    DiskAccess access = without_disk(operation->asked);

    queue->running--;
    if (queue->stuck++ == 0)
        log_at(LOG_ERR, "cache-hangs", NULL);
    perform(&access, NULL);
    TAKE_PTR(operation->callback)(operation->context, &access);
    blob_unref(access.value);
    start_waiting(queue);
}

static void on_done(void *context) {
    _cleanup_free_ DiskOperation *operation = context;
    DiskQueue *queue = operation->queue;

    if (operation->callback) {
        queue->running--;
        operation->callback(operation->context, &operation->access);
    } else if (--queue->stuck == 0) {
        log_event("cache-answers", NULL);
    }
    blob_unref(operation->access.value);
    blob_unref(operation->asked.value);
    blob_unref(operation->asked.answer);
    start_waiting(queue);
}

static void start_waiting(DiskQueue *queue) {
    static const RiskyWork work = {on_thread, on_done, on_stuck};

    while (queue->running < MOST_RUNNING && !list_is_empty(&queue->waiting)) {
        DiskOperation *operation = container_of(queue->waiting.next, DiskOperation, link);

        list_unlink(&operation->link);
        queue->running++;
        operation->access = queue->stuck > 0 ? without_disk(operation->asked) : operation->asked;
        offload_risky(queue->loop, &work, queue->timeout_ms, operation);
    }
}

void disk_queue_add(DiskQueue *queue, DiskAccess access, DiskCallback *callback, void *context) {
    DiskOperation *operation = must_new(DiskOperation);

    *operation =
        (DiskOperation){.queue = queue, .asked = access, .callback = callback, .context = context};
    if (access.value)
        blob_ref(access.value);
    if (access.answer)
        blob_ref(access.answer);
    list_append(&queue->waiting, &operation->link);
    start_waiting(queue);
}

void disk_queue_init(DiskQueue *queue, uv_loop_t *loop, DiskTier *tier, uint64_t timeout_ms) {
    *queue = (DiskQueue){loop, tier, timeout_ms};
    list_init(&queue->waiting);
}

static void close_tier(void *tier) {
    disk_tier_free(tier);
}

void disk_queue_deinit(DiskQueue *queue) {
    if (queue->stuck > 0)
        return;
    offload_risky(queue->loop, &(RiskyWork){close_tier}, queue->timeout_ms, queue->tier);
    uv_run(queue->loop, UV_RUN_DEFAULT);
}
