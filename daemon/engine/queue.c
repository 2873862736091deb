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
        list_init(&share->tickets[i]);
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

static bool ticket_goes_before(const Ticket *a, const Ticket *b) {
    return a->batch != b->batch ? a->batch < b->batch : a->size > b->size;
}

void queue_add(Queue *queue, Ticket *ticket) {
    List *tickets = &ticket->share->tickets[ticket->priority], *place = tickets;

    while (place->previous != tickets &&
           ticket_goes_before(ticket, container_of(place->previous, Ticket, link)))
        place = place->previous;
    list_insert_before(place, &ticket->link);
    ticket->share->queued++;
    share_enter(ticket->share, queue);
}

void queue_remove(Ticket *ticket) {
    if (list_is_empty(&ticket->link))
        return;
    list_unlink(&ticket->link);
    ticket->share->queued--;
    share_leave_if_done(ticket->share);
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

static Ticket *share_next_ticket(Share *share, TicketFilter *can_start) {
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        list_foreach (Ticket, ticket, &share->tickets[by_urgency[i]], link)
            if (can_start(ticket))
                return ticket;
    return NULL;
}

static Ticket *next_ticket(Queue *queue, TicketFilter *can_start) {
    Ticket *ticket = NULL;

    list_foreach (Share, share, &queue->shares, link)
        if (!ticket || share_goes_before(share, ticket->share))
            ticket = share_next_ticket(share, can_start) ?: ticket;
    return ticket;
}

static size_t turns_kept_before(Queue *queue, const Ticket *ticket) {
    size_t count = 0;

    for (size_t i = 0; i < PRIORITY_COUNT && by_urgency[i] != ticket->priority; i++)
        count += ticket->share->expected[by_urgency[i]];
    list_foreach (Share, share, &queue->shares, link)
        if (share_goes_before(share, ticket->share))
            count += share_expected(share);
    return count;
}

Ticket *queue_take(Queue *queue, size_t workers, TicketFilter *can_start) {
    Ticket *ticket = queue->running < workers ? next_ticket(queue, can_start) : NULL;

    if (!ticket || queue->running + turns_kept_before(queue, ticket) >= workers)
        return NULL;

    Share *chosen = ticket->share;
    queue->clock_usec = MAX(queue->clock_usec, chosen->served_usec);
    queue->running++;
    chosen->running++;
    queue_remove(ticket);
    return ticket;
}

void queue_finish(Queue *queue, Share *share, uint64_t usec) {
    queue->running--;
    share->running--;
    share->served_usec += usec;
}
