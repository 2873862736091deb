#pragma once

/*
 * The fair queue. A free worker goes to the user with the fewest jobs running, and among those to
 * the one who has had the least worker time. A user's own entries go by priority, then by the age
 * of their batch, then largest first, so that no long job is left to run alone at the end.
 */

#include "protocol/base/list.h"
#include "protocol/message.h"

#define PRIORITY_COUNT 3

/* One user's place in the queue. */
typedef struct Share {
    List link;
    List entries[PRIORITY_COUNT];
    size_t expected[PRIORITY_COUNT];
    size_t queued, running;
    uint64_t served_usec, batch_usec;
} Share;

typedef struct QueueEntry {
    List link;
    Share *share;
    Priority priority;
    uint64_t batch, size;
} QueueEntry;

typedef struct Turn {
    Share *share;
    Priority priority;
} Turn;

typedef struct Queue {
    List shares; /* those with an entry queued or expected */
    size_t running;
    uint64_t clock_usec; /* where a user starts who was away: absence saves up nothing */
} Queue;

typedef bool QueueFilter(const QueueEntry *entry);

void queue_init(Queue *queue);
void share_init(Share *share);
/* The batch of a request that arrives now: those of one burst share one, and later ones are larger.
 */
uint64_t share_batch_at(Share *share, uint64_t now_usec);

void queue_add(Queue *queue, QueueEntry *entry);
/* Takes an entry that is not queued, if its link was initialised. */
void queue_remove(QueueEntry *entry);

/*
 * Keeps a user's turn between two steps of a request, while the disk is asked about the second.
 * Without it, each step of a small request would wait behind a job that has less claim.
 */
void queue_expect(Queue *queue, Turn turn);
void queue_stop_expecting(Turn turn);

/*
 * Removes the next entry that `can_start`, if one of that many workers is neither running nor kept
 * for an earlier turn. It counts as running until queue_finish().
 */
QueueEntry *queue_take(Queue *queue, size_t workers, QueueFilter *can_start);
void queue_finish(Queue *queue, Share *share, uint64_t usec);
