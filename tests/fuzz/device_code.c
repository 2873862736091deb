/* Any bytes can be merged as PTX, reported on as a cubin, checked for a link and read as a log. */

#include "daemon/worker/formats/link_input.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/formats/report.h"
#include "daemon/worker/steps/steps.h"
#include "tests/fuzz/fuzz.h"

static int read_as_cubin(Job *job) {
    Bytes image = job->spec.inputs.items[0].data;
    int r = report_cubin(job, "fuzz", image);

    if (r >= 0 && report_lacks_spills(job, image))
        report_spills_from_log(job, image);
    return r;
}

static int read_as_log(Job *job) {
    job_add_tool_log(job, job->spec.inputs.items[0].data);
    ptx_locate_in_source(&job->spec.inputs.items[0], &job->result.diagnostics, &job->arena);
    return job_fail_as_tool_says(job, "fuzz");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    StepFunction *const readers[] = {step_merge, link_inputs_check, read_as_cubin, read_as_log};

    for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
        _cleanup_(job_deinit) Job job;

        job_init(&job, NULL);
        for (int copy = 0; copy < 2; copy++)
            *array_push(&job.arena, &job.spec.inputs) =
                (Input){.name = "k.ptx", .data = BYTES(data, size)};

        bool failed = readers[i](&job) < 0;
        assert(failed == (job.result.status != STATUS_OK));
        assert(!failed || !strchr(job.result.message, '\n'));
    }
    return 0;
}
