#pragma once

/*
 * The messages between the daemon and a worker, over the socket on the worker's descriptor 3:
 * SETUP, answered by READY, then any number of JOBs, each answered by a RESULT with the job's id.
 * They are private, since both ends come from one build.
 *
 * A job is a pure function of its JobSpec, its inputs and its tools, and the encoded spec is part
 * of its key. So the planner sets only the fields that a step reads.
 */

#include "protocol/message.h"
#include "protocol/step.h"

#define WORKER_SOCKET_FD 3
#define WORKER_PROGRAM "libexec/nvvmd/nvvmd-worker"
#define DRIVER_WORKER_PROGRAM "libexec/nvvmd/nvvmd-driver"
/* A worker exits so, in place of a failure, when its scratch folder has been removed. */
#define WORKER_EXIT_NO_SCRATCH 75
/*
 * On a farm, this program runs one job in the action's input root. For --identify it lists its
 * libraries. Its two files are:
 *
 *   input := SETUP-frame JOB-frame        output := RESULT-frame step_usec:u64
 */
#define ACTION_PROGRAM "libexec/nvvmd/nvvmd-action"
#define ACTION_INPUT "nvvmd-job"
#define ACTION_OUTPUT "nvvmd-result"
#define CONTEXT_LIBRARY "libexec/nvvmd/libnvvmd-context.so" /* see daemon/worker/context/ */
/* With this argument a worker prints two lines and exits: its identity, and libLLVM's path. */
#define WORKER_IDENTIFY "--identify"

typedef enum SandboxMode { SANDBOX_BEST_EFFORT, SANDBOX_REQUIRED, SANDBOX_OFF } SandboxMode;

extern const char *const sandbox_mode_names[];

typedef struct WorkerSetup {
    ToolFiles tools;
    const char *scratch; /* an empty folder of its own, which the daemon removes */
    SandboxMode sandbox;
    /* The daemon enforces time and resident memory. These are the sandbox's backstops. */
    uint64_t memory_limit, output_limit;
} WorkerSetup;

typedef struct WorkerReady {
    Status status;
    const char *message;
    Strings sandbox; /* the measures in force, such as "seccomp" */
} WorkerReady;

typedef struct JobSpec {
    Step step;
    Inputs inputs;
    const char *arch; /* canonical */
    Backend backend;
    Atomics atomics;
    Strings nvvm_options, ptxas_options, keep;
    bool raw, no_libdevice, relocatable, split, lto;
    const char *device, *driver;
    Strings arguments, outputs, environment;
    const char *directory, *sources;
    bool terminal;
} JobSpec;

/*
 * Blob 0 of a RESULT is the log, and the outputs follow. Only ok, invalid_input, invalid_option and
 * compile_error are stored, so those must follow from the job alone: never from I/O or memory.
 */
typedef struct JobResult {
    Status status;
    const char *message;
    uint64_t tool_status; /* libNVVM's nvvmResult, or ptxas's exit status */
    Diagnostics diagnostics;
    Kernels kernels;

    const char *arch;
    Backend backend;
    const char *backend_reason;
    bool libdevice, relaxed_atomics;
    bool flushes_denormals; /* codegen must be given -ftz=1 */
    bool has_legends;       /* each part is followed by its legend */
    /* Two successes that have no outputs. */
    bool unchanged;  /* the inputs will do as they are */
    bool unjoinable; /* the parts cannot be joined, so the module has to be assembled whole */
    bool other_backend_may_work; /* libNVVM failed on sound IR, or ptxas on the PTX */
    const char *driver;

    bool retire; /* the worker wants no further job */
} JobResult;

extern const Schema worker_setup_schema, worker_ready_schema, job_spec_schema, job_result_schema;
