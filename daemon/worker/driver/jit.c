/* A cubin made by the driver, and loaded once to prove that the GPU takes it. */

#include "daemon/worker/driver/driver.h"
#include "daemon/worker/driver/jit_options.h"
#include "daemon/worker/formats/line_table.h"
#include "daemon/worker/formats/link_input.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/formats/report.h"

#define LOG_SIZE (256 * KIB)
#define JIT_NAME "the driver's JIT"

static const int input_types[] = {
    [INPUT_CUBIN] = 0, [INPUT_PTX] = 1, [INPUT_FATBIN] = 2, [INPUT_OBJECT] = 3, [INPUT_ARCHIVE] = 4,
};

typedef struct Jit {
    Job *job;
    Gpu gpu;
    JitOptions options;
    char *info, *errors;
    const Input *refused;
} Jit;

static const char *target_of(const Jit *jit) {
    return jit->job->spec.arch ?: jit->gpu.arch;
}

static char *add_log_buffer(Jit *jit, int buffer_key, int size_key) {
    /* The last byte stays a NUL, whatever the driver makes of the size. */
    char *buffer = arena_alloc(&jit->job->arena, LOG_SIZE + 1);

    jit_options_set(&jit->options, buffer_key, (uintptr_t)buffer);
    jit_options_set(&jit->options, size_key, LOG_SIZE);
    return buffer;
}

/* Returns a CUresult. */
static int link_inputs(Jit *jit, Bytes *cubin) {
    Job *job = jit->job;
    CudaLink *link;
    void *image;
    int result =
        cuda.link_create(jit->options.count, jit->options.keys, jit->options.values, &link);

    if (result != CUDA_SUCCESS)
        return result;

    array_foreach (input, &job->spec.inputs) {
        size_t size = input->data.size + (input->kind == INPUT_PTX); /* with its NUL */

        result = cuda.link_add(link, input_types[input->kind], input->data.data, size, input->name,
                               0, NULL, NULL);
        if (result != CUDA_SUCCESS) {
            jit->refused = input;
            break;
        }
    }
    if (result == CUDA_SUCCESS)
        result = cuda.link_complete(link, &image, &cubin->size);
    /* The link owns the image. */
    if (result == CUDA_SUCCESS)
        cubin->data = (const uint8_t *)arena_copy(&job->arena, BYTES(image, cubin->size));
    cuda.link_destroy(link);
    return result;
}

static bool blames_the_code(int result) {
    return result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_INVALID_IMAGE ||
           result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_SOURCE ||
           result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_UNKNOWN;
}

static int fail_to_link(Jit *jit, int result) {
    const Input *refused = jit->refused;
    Job *job = jit->job;

    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return job_fail(
            job, STATUS_DRIVER_ERROR,
            "the PTX is newer than the driver, which is for CUDA %s: update the driver, "
            "set CUDA_HOME to a toolkit no newer than that, or compile without --jit",
            jit->gpu.cuda_version);
    if (refused && refused->kind == INPUT_PTX)
        ptx_locate_in_source(refused, &job->result.diagnostics, &job->arena);
    if (blames_the_code(result) && job_first_error(job))
        return job_fail_as_logged(job, STATUS_COMPILE_ERROR, JIT_NAME);
    if (refused && blames_the_code(result) && result != CUDA_ERROR_UNKNOWN)
        return link_input_refuse(job, refused, target_of(jit));
    return driver_fail(job, result, arena_printf(&job->arena, "compile for %s", target_of(jit)));
}

static int load_once(Jit *jit, Bytes cubin) {
    CudaModule *module;
    int result = cuda.module_load(&module, cubin.data) ?: cuda.module_unload(module);

    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return job_fail(jit->job, STATUS_DRIVER_ERROR,
                        "code for %s does not run on this GPU, which is %s: use -a native, or "
                        "compile without --jit",
                        target_of(jit), jit->gpu.arch);
    return result == CUDA_SUCCESS ? 0 : driver_fail(jit->job, result, "load the cubin");
}

static int compile(Jit *jit) {
    Job *job = jit->job;
    Bytes cubin = {0};

    jit->info = add_log_buffer(jit, JIT_INFO_LOG_BUFFER, JIT_INFO_LOG_BUFFER_SIZE);
    jit->errors = add_log_buffer(jit, JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE);

    int result = link_inputs(jit, &cubin);
    job_add_tool_log(job, bytes_of_string(jit->info));
    job_add_tool_log(job, bytes_of_string(jit->errors));
    if (result != CUDA_SUCCESS)
        return fail_to_link(jit, result);
    if (job_first_error(job))
        return job_fail_as_logged(job, STATUS_COMPILE_ERROR, JIT_NAME);

    cubin_forget_file_times(job, cubin);

    int r = load_once(jit, cubin);
    return r < 0 ? r : report_cubin(job, JIT_NAME, cubin);
}

static int check_inputs(Job *job) {
    int r = link_inputs_check(job);

    array_foreach (input, &job->spec.inputs)
        if (r >= 0 && input->kind == INPUT_LTOIR)
            r = job_fail(job, STATUS_INVALID_INPUT,
                         "%s is LTO-IR, which the driver does not take: link it without --jit",
                         input->name);
    return r;
}

int step_jit(Job *job) {
    Jit jit = {.job = job};

    if (check_inputs(job) < 0 || jit_options_add_job(&jit.options, job) < 0 ||
        gpu_find(job, &jit.gpu) < 0)
        return -EINVAL;
    /* The result would be stored under the other driver's name. */
    if (job->spec.driver && !streq(job->spec.driver, jit.gpu.driver))
        return job_fail(job, STATUS_DRIVER_ERROR, "the GPU's driver has just changed: try again");

    int r = gpu_acquire(job, &jit.gpu);
    if (r >= 0)
        r = compile(&jit);
    /* Before the reply, since whoever asked is about to want the GPU. */
    job->result.retire |= jit.gpu.exclusive;
    if (job->result.retire)
        gpu_release();
    return r;
}
