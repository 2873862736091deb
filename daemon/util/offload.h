#pragma once

/* Work that blocks, or takes long, runs on libuv's threads. */

#include <uv.h>

typedef void OffloadFunction(void *context);

/* Runs `work` on a thread, and then `done` on the loop. */
void offload(uv_loop_t *loop, OffloadFunction *work, OffloadFunction *done, void *context);
