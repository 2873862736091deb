/* Cubins and PTX to one fatbin, by fatbinary, called as nvcc calls it. */

#include "daemon/worker/formats/cubin.h"
#include "daemon/worker/formats/fatbin.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/command.h"
#include "protocol/arch.h"

/* fatbinary believes what it is told, and a GPU would be given code that it cannot run. */
static int check_cubin(Job *job, Input *input) {
    Cubin cubin;
    Arch arch;

    if (cubin_read(&cubin, input->data, &job->arena) < 0)
        return job_fail(job, STATUS_INVALID_INPUT, "%s is damaged or cut off", input->name);
    if (!input->arch)
        input->arch = cubin_arch_name(&cubin, &job->arena);
    if (arch_parse(&arch, input->arch) < 0 || arch.number != cubin.arch)
        return job_fail(job, STATUS_INVALID_INPUT, "%s is a cubin for sm_%u, not for %s",
                        input->name, cubin.arch, input->arch);
    return 0;
}

static int add_image(ToolCommand *fatbinary, Input input) {
    Job *job = fatbinary->job;
    bool is_ptx = input.kind == INPUT_PTX;

    if (is_ptx)
        input.data = ptx_trim(input.data);
    else if (check_cubin(job, &input) < 0)
        return -EINVAL;

    const char *image =
        arena_printf(&job->arena, "--image3=kind=%s,sm=%s,file=", is_ptx ? "ptx" : "elf",
                     input.arch + strlen("sm_"));
    return command_add_input(fatbinary, image, &input);
}

int step_pack(Job *job) {
    _cleanup_(command_deinit) ToolCommand fatbinary;

    command_init(&fatbinary, job, TOOL_FATBINARY);
    command_add(&fatbinary, "--64");
    command_add(&fatbinary, "--create=" COMMAND_OUTPUT);
    if (job->spec.relocatable) {
        command_add(&fatbinary, "--device-c");
        /* For whoever assembles the PTX later. */
        command_add(&fatbinary, "--cmdline=--compile-only");
    }
    array_foreach (input, &job->spec.inputs)
        if (add_image(&fatbinary, *input) < 0)
            return -EINVAL;

    int r = command_run(&fatbinary);
    if (r < 0)
        return r;
    job_add_tool_log(job, fatbinary.log);
    r = command_conclude(&fatbinary);
    if (r >= 0 && !fatbin_is_whole(fatbinary.output, job->spec.inputs.count))
        return job_fail_for_output(job, "fatbinary");
    *array_push(&job->arena, &job->outputs) = fatbinary.output;
    return r;
}
