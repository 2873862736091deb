#pragma once

/* The GPUs that this process may use, as the driver sees them through CUDA_VISIBLE_DEVICES. */

#include "protocol/base/arena.h"

typedef struct Gpu {
    const char *name, *arch;
    const char *uuid; /* GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx, or the same after MIG- */
} Gpu;

typedef ARRAY(Gpu) Gpus;

/* Loads the driver. Returns NULL with at least one GPU, or else why not and what to do. */
const char *gpus_find(Gpus *gpus, Arena *arena);
/* By number, or by the start of a UUID. NULL unless exactly one fits. */
const Gpu *gpus_pick(const Gpus *gpus, const char *which);
/* The newest CUDA that the driver supports, as 13000 for 13.0; 0 without a driver. */
int gpu_driver_version(void);
