#pragma once

#include "client/nvvmc.h"
#include "protocol/message.h"

struct NvvmcRequest {
    Arena arena;
    CompileRequest fields;
    NvvmcProgress *on_progress;
    NvvmcSlow *on_slow;
    void *progress_context, *slow_context;

    /* The first failure of a setter, which becomes the reply. */
    int error;
    const char *problem;
};
