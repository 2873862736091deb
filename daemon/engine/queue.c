#include "daemon/engine/queue.h"

/* Short, since a request can be overtaken by all that arrive this soon after it. */
#define BATCH_USEC 100000

static const Priority by_urgency[] = {PRIORITY_INTERACTIVE, PRIORITY_NORMAL, PRIORITY_BACKGROUND};

void queue_init(Queue *queue) {
    *queue = (Queue){0};
    list_init(&queue->shares);
}

void share_init(Share *share) {
    *share = (Share){0};
    list_init(&share->link);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        list_init(&share->entries[i]);
}

uint64_t share_batch_at(Share *share, uint64_t now_usec) {
    if (now_usec - share->batch_usec > BATCH_USEC)
        share->batch_usec = now_usec;
    return share->batch_usec;
}

static void share_enter(Share *share, Queue *queue) {
    if (!list_is_empty(&share->link))
        return;
    share->served_usec = MAX(share->served_usec, queue->clock_usec);
    list_append(&queue->shares, &share->link);
}

static size_t share_expected(const Share *share) {
    size_t count = 0;

    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        count += share->expected[i];
    return count;
}

static void share_leave_if_done(Share *share) {
    if (share->queued == 0 && share_expected(share) == 0)
        list_unlink(&share->link);
}

static bool entry_goes_before(const QueueEntry *a, const QueueEntry *b) {
    return a->batch != b->batch ? a->batch < b->batch : a->size > b->size;
}

void queue_add(Queue *queue, QueueEntry *entry) {
    List *entries = &entry->share->entries[entry->priority], *place = entries;

    while (place->previous != entries &&
           entry_goes_before(entry, container_of(place->previous, QueueEntry, link)))
        place = place->previous;
    list_insert_before(place, &entry->link);
    entry->share->queued++;
    share_enter(entry->share, queue);
}

void queue_remove(QueueEntry *entry) {
    if (list_is_empty(&entry->link))
        return;
    list_unlink(&entry->link);
    entry->share->queued--;
    share_leave_if_done(entry->share);
}

void queue_expect(Queue *queue, Turn turn) {
    turn.share->expected[turn.priority]++;
    share_enter(turn.share, queue);
}

void queue_stop_expecting(Turn turn) {
    turn.share->expected[turn.priority]--;
    share_leave_if_done(turn.share);
}

static bool share_goes_before(const Share *a, const Share *b) {
    return a->running != b->running ? a->running < b->running : a->served_usec < b->served_usec;
}

static QueueEntry *share_next_entry(Share *share, QueueFilter *can_start) {
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        list_foreach (QueueEntry, entry, &share->entries[by_urgency[i]], link)
            if (can_start(entry))
                return entry;
    return NULL;
}

static QueueEntry *next_entry(Queue *queue, QueueFilter *can_start) {
    QueueEntry *entry = NULL;

    list_foreach (Share, share, &queue->shares, link)
        if (!entry || share_goes_before(share, entry->share))
            entry = share_next_entry(share, can_start) ?: entry;
    return entry;
}

static size_t turns_kept_before(Queue *queue, const QueueEntry *entry) {
    size_t count = 0;

    for (size_t i = 0; i < PRIORITY_COUNT && by_urgency[i] != entry->priority; i++)
        count += entry->share->expected[by_urgency[i]];
    list_foreach (Share, share, &queue->shares, link)
        if (share_goes_before(share, entry->share))
            count += share_expected(share);
    return count;
}

QueueEntry *queue_take(Queue *queue, size_t workers, QueueFilter *can_start) {
    QueueEntry *entry = queue->running < workers ? next_entry(queue, can_start) : NULL;

    if (!entry || queue->running + turns_kept_before(queue, entry) >= workers)
        return NULL;

    Share *chosen = entry->share;
    queue->clock_usec = MAX(queue->clock_usec, chosen->served_usec);
    queue->running++;
    chosen->running++;
    queue_remove(entry);
    return entry;
}

void queue_finish(Queue *queue, Share *share, uint64_t usec) {
    queue->running--;
    share->running--;
    /* A job that was cancelled before its worker was ready has had its turn too. */
    share->served_usec += MAX(usec, 1);
}
