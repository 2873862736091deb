/* A cubin to its SASS, by nvdisasm, with the source's lines if it has a line table. */

#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/command.h"

int step_disassemble(Job *job) {
    _cleanup_(command_deinit) ToolCommand nvdisasm;

    command_init(&nvdisasm, job, TOOL_NVDISASM);
    nvdisasm.prints_output = true;
    command_add(&nvdisasm, "--print-code");
    command_add(&nvdisasm, "--print-line-info-inline");
    array_foreach (input, &job->spec.inputs)
        if (command_add_input(&nvdisasm, "", input) < 0)
            return -EINVAL;

    int r = command_run(&nvdisasm);
    if (r < 0)
        return r;
    job_add_tool_log(job, nvdisasm.log);
    r = command_conclude(&nvdisasm);
    if (r >= 0)
        job_add_output(job, nvdisasm.output.data ? nvdisasm.output : bytes_of_string(""));
    return r;
}
