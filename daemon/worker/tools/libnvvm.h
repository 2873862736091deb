#pragma once

/*
 * The toolkit's libNVVM and libdevice, loaded once for the worker's life. A toolkit may lack
 * either: then only the jobs that ask for it fail, with no_toolkit. Functions return 0, or what
 * job_fail() returns.
 */

#include "daemon/worker/job.h"

/* The values of nvvmResult that are told apart. */
enum {
    NVVM_SUCCESS = 0,
    NVVM_ERROR_OUT_OF_MEMORY = 1,
    NVVM_ERROR_INVALID_OPTION = 7,
};

typedef enum NvvmAction { NVVM_COMPILE, NVVM_VERIFY } NvvmAction;

/* Lives in the job's arena. */
typedef struct NvvmAnswer {
    int result;
    Bytes log, output; /* without their NULs */
} NvvmAnswer;

/*
 * The PTX version that it writes for a canonical architecture, and so that the toolkit's ptxas
 * takes: 90 is 9.0. It is learnt from one compile, since no call tells. An architecture that
 * libNVVM lacks is invalid_option.
 */
int libnvvm_ptx_version(Job *job, const char *arch, unsigned *version);
/* The minor version of the newest debug metadata that it reads, or 0 without libNVVM. */
unsigned libnvvm_debug_minor(void);
/* libdevice's bitcode, which stays valid for the worker's life. */
int libnvvm_libdevice(Job *job, Bytes *bitcode);

/* Gives libNVVM the job's inputs and options. Its refusal is an answer, and leaves the job be. */
int libnvvm_run(Job *job, NvvmAction action, NvvmAnswer *answer);
/* Fails the job as an answer that was not a success says, once its log is in the job's. */
int libnvvm_fail(Job *job, const NvvmAnswer *answer);

void libnvvm_load(const WorkerSetup *setup, Arena *arena);
bool libnvvm_warm_up(Job *job);
