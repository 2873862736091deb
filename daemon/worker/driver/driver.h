#pragma once

/*
 * The part of CUDA's driver API that the JIT needs, from libcuda.so.1, which the first job loads.
 * Functions return 0, or what job_fail() returns.
 */

#include "daemon/worker/job.h"
#include "protocol/file_hash.h"

/* The values of CUresult that are told apart. */
enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_STUB_LIBRARY = 34,
    CUDA_ERROR_DEVICE_UNAVAILABLE = 46,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_IMAGE = 200,
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_INVALID_PTX = 218,
    CUDA_ERROR_JIT_COMPILER_NOT_FOUND = 221,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_ERROR_INVALID_SOURCE = 300,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CUDA_ERROR_UNKNOWN = 999,
};

typedef struct CudaContext CudaContext;
typedef struct CudaLink CudaLink;
typedef struct CudaModule CudaModule;

typedef struct Cuda {
    int (*init)(unsigned flags);
    int (*version)(int *version);
    int (*error_string)(int result, const char **text);
    int (*device_count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*device_uuid)(uint8_t uuid[16], int device);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*context_retain)(CudaContext **context, int device);
    int (*context_release)(int device);
    int (*context_set)(CudaContext *context);
    int (*link_create)(unsigned count, int *options, void **values, CudaLink **link);
    int (*link_add)(CudaLink *link, int type, const void *data, size_t size, const char *name,
                    unsigned count, int *options, void **values);
    int (*link_complete)(CudaLink *link, void **cubin, size_t *size);
    int (*link_destroy)(CudaLink *link);
    int (*module_load)(CudaModule **module, const void *image);
    int (*module_unload)(CudaModule *module);
} Cuda;

extern Cuda cuda;

typedef struct Gpu {
    int device;
    const char *arch;
    bool exclusive; /* while one process has a context on it, no other can */
    const char *driver, *cuda_version;
} Gpu;

/* Finds the job's device. Makes no context. */
int gpu_find(Job *job, Gpu *gpu);
/* Makes a context on it current. One takes a good part of a second to make, so it is kept. */
int gpu_acquire(Job *job, const Gpu *gpu);
void gpu_release(void);
/* Fails with driver_error and advice. The driver remembers its errors, so the worker retires. */
int driver_fail(Job *job, int result, const char *action);

StepFunction step_probe, step_jit;
