#pragma once

/* What the files of the stand-in driver share. */

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/ptx/ptx.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "libcuda: %s needs %s\n", __func__, #condition);                       \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* A GPU, and its primary context. */
struct CUctx_st {
    int position, arch, mode, references, marker, modules, links;
    PtxDevice *device;
    CUresult fault; /* of a kernel: it spoils the context for good */
    char cause[400];
};

/* The thread's context, or NULL. */
CUcontext current_context(void);
/* A lazy load takes no memory yet. */
bool module_fits_memory(void);
/* The path of the library with a suffix. */
void path_beside_library(char *path, size_t size, const char *suffix);
