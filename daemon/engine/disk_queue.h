#pragma once

/*
 * Reads and writes of the disk tier's entries, a few at a time on threads. While one of them is
 * stuck the disk is left out: reads miss and writes fail, and compiles go on.
 */

#include <uv.h>

#include "cache/disk/disk.h"
#include "protocol/base/list.h"

typedef struct DiskQueue {
    uv_loop_t *loop;
    DiskTier *tier;
    uint64_t timeout_ms;
    List waiting;
    size_t running, stuck;
} DiskQueue;

/* With neither blob it reads. */
typedef struct DiskAccess {
    Address address;
    Blob *value;  /* a stored result, or a record */
    Blob *answer; /* a worker's frame, which is first made into the value */
    uint64_t worker_usec;
    bool skips_disk;
    int error; /* of a write */
} DiskAccess;

/* The access is lent, with the value that was read or made, and the owner of one that was read. */
typedef void DiskCallback(void *context, const DiskAccess *access);

/* Takes the tier. */
void disk_queue_init(DiskQueue *queue, uv_loop_t *loop, DiskTier *tier, uint64_t timeout_ms);
/* Runs the loop until the tier has been closed, or is stuck. */
void disk_queue_deinit(DiskQueue *queue);

/* Refers to the blobs itself. The callback comes once, and later. */
void disk_queue_add(DiskQueue *queue, DiskAccess access, DiskCallback *callback, void *context);
