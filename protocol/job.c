#include "protocol/job.h"

const char *const sandbox_mode_names[] = {"best-effort", "required", "off", NULL};

/* clang-format off */
const Schema worker_setup_schema = SCHEMA(WorkerSetup,
    FIELD(WorkerSetup, tools, OBJECTS, .detail = &tool_file_schema),
    FIELD(WorkerSetup, scratch, STRING),
    FIELD(WorkerSetup, sandbox, ENUM, .detail = sandbox_mode_names),
    FIELD(WorkerSetup, memory_limit, NUMBER),
    FIELD(WorkerSetup, output_limit, NUMBER));

const Schema worker_ready_schema = SCHEMA(WorkerReady,
    FIELD(WorkerReady, status, ENUM, .detail = status_names, .always = true),
    FIELD(WorkerReady, message, TEXT),
    FIELD(WorkerReady, sandbox, STRINGS));

const Schema job_spec_schema = SCHEMA(JobSpec,
    FIELD(JobSpec, step, ENUM, .detail = step_table, .stride = sizeof(StepInfo), .always = true),
    FIELD(JobSpec, inputs, OBJECTS, .detail = &input_schema),
    FIELD(JobSpec, arch, STRING),
    FIELD(JobSpec, backend, ENUM, .detail = backend_names),
    FIELD(JobSpec, atomics, ENUM, .detail = atomics_names),
    FIELD(JobSpec, nvvm_options, STRINGS),
    FIELD(JobSpec, ptxas_options, STRINGS),
    FIELD(JobSpec, keep, STRINGS),
    FIELD(JobSpec, raw, BOOL),
    FIELD(JobSpec, no_libdevice, BOOL),
    FIELD(JobSpec, relocatable, BOOL),
    FIELD(JobSpec, split, BOOL),
    FIELD(JobSpec, lto, BOOL),
    FIELD(JobSpec, arguments, STRINGS),
    FIELD(JobSpec, outputs, STRINGS),
    FIELD(JobSpec, environment, STRINGS),
    FIELD(JobSpec, directory, STRING),
    FIELD(JobSpec, sources, STRING),
    FIELD(JobSpec, terminal, BOOL),
    FIELD(JobSpec, device, STRING),
    FIELD(JobSpec, driver, STRING));

const Schema job_result_schema = SCHEMA(JobResult,
    FIELD(JobResult, status, ENUM, .detail = status_names, .always = true),
    FIELD(JobResult, message, TEXT),
    FIELD(JobResult, tool_status, NUMBER),
    FIELD(JobResult, diagnostics, OBJECTS, .detail = &diagnostic_schema),
    FIELD(JobResult, kernels, OBJECTS, .detail = &kernel_schema),
    FIELD(JobResult, arch, STRING),
    FIELD(JobResult, backend, ENUM, .detail = backend_names),
    FIELD(JobResult, backend_reason, TEXT),
    FIELD(JobResult, unchanged, BOOL),
    FIELD(JobResult, unjoinable, BOOL),
    FIELD(JobResult, libdevice, BOOL),
    FIELD(JobResult, relaxed_atomics, BOOL),
    FIELD(JobResult, flushes_denormals, BOOL),
    FIELD(JobResult, has_legends, BOOL),
    FIELD(JobResult, other_backend_may_work, BOOL),
    FIELD(JobResult, driver, STRING),
    FIELD(JobResult, retire, BOOL));
/* clang-format on */
