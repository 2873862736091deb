#pragma once

/*
 * Whether a toolkit's files are still as they were, without the loop ever waiting for one. A check
 * compares their stamps on a thread, and puts a watch on them. While the kernel then has no notice
 * of a change, hits need no further check. A toolkit has one thread at work at most.
 */

#include "daemon/toolkit/toolkit.h"

typedef struct ToolkitWaiter {
    List link;           /* unlink it to give up */
    uint64_t since_usec; /* it needs a check that began at this time or later */
    void (*wake)(struct ToolkitWaiter *waiter);
} ToolkitWaiter;

/* Finds and hashes the files on a thread, and ends with a first check. */
void toolkit_start_loading(Toolkit *toolkit, uv_loop_t *loop, const char *cache_folder);

/*
 * True if the waiter has its answer: the toolkit is stale, is hung, or has been checked. If not, it
 * is woken once, to ask again.
 */
bool toolkit_await_check(Toolkit *toolkit, uv_loop_t *loop, ToolkitWaiter *waiter);
/* Starts a check if the last is a second old. That is how a hang shows in the middle of a job. */
void toolkit_keep_checking(Toolkit *toolkit, uv_loop_t *loop);
/* As of the last notices_collect(). False only says that it takes a check to know. */
bool toolkit_is_known_unchanged(Toolkit *toolkit, uv_loop_t *loop);
