/* PTX to a cubin, by ptxas. It gets only the job's options, since each is in the cubin. */

#include "daemon/worker/formats/join.h"
#include "daemon/worker/formats/line_table.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/formats/report.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/command.h"
#include "protocol/tool_options.h"

#define RELOCATABLE "--compile-only"
/* From sm_90 on as good as a whole program's code, and yet nvlink can join it. */
#define PART "--extensible-whole-program"

static int run_ptxas(ToolCommand *ptxas, Input input, const char *mode) {
    Job *job = ptxas->job;

    input.kind = INPUT_PTX;
    if (!job->spec.raw)
        input.data = ptx_trim(input.data);
    if (!job->spec.raw || !startswith(input.name ?: "", INPUT_TIMED_PREFIX))
        input.data = ptx_with_file_times(job, input.data);

    int r = command_add_input(ptxas, "", &input);
    if (r < 0)
        return r;
    command_add(ptxas, "--output-file=" COMMAND_OUTPUT);
    if (job->spec.arch)
        command_add(ptxas, "--gpu-name=%s", job->spec.arch);
    if (mode)
        command_add(ptxas, "%s", mode);
    command_add_all(ptxas, &job->spec.ptxas_options);
    return command_run(ptxas);
}

static int conclude(ToolCommand *ptxas, const Input *input) {
    Job *job = ptxas->job;

    job_add_tool_log(job, ptxas->log);
    ptx_locate_in_source(input, &job->result.diagnostics, &job->arena);

    int r = command_conclude(ptxas);
    job->result.other_backend_may_work = job->result.status == STATUS_COMPILE_ERROR;
    return r;
}

static int assemble(Job *job, const Input *input, const char *mode, Bytes *cubin) {
    _cleanup_(command_deinit) ToolCommand ptxas;

    command_init(&ptxas, job, TOOL_PTXAS);
    int r = run_ptxas(&ptxas, *input, mode);
    if (r < 0)
        return r;

    *cubin = ptxas.output;
    r = conclude(&ptxas, input);
    if (r >= 0 && !cubin->data && !job->spec.raw)
        return job_fail(job, STATUS_INVALID_OPTION, "with these options ptxas writes no cubin");
    return r;
}

static int count_spills_again(Job *job, const Input *input, const char *mode) {
    _cleanup_(command_deinit) ToolCommand ptxas;

    command_init(&ptxas, job, TOOL_PTXAS);
    command_add(&ptxas, "--verbose");
    int r = run_ptxas(&ptxas, *input, mode);
    if (r >= 0)
        report_spills_from_log(job, ptxas.log);
    return r;
}

static const char *mode_of(const JobSpec *spec) {
    if (spec->relocatable)
        return RELOCATABLE;
    if (!spec->split)
        return NULL;
    return joins_without_nvlink(spec->arch) ? JOINABLE_PART : PART;
}

/* For a virtual architecture ptxas stops after its checks, which take a fraction of the time. */
int step_check(Job *job) {
    _cleanup_(command_deinit) ToolCommand ptxas;
    const Input *input = job->spec.inputs.items;

    command_init(&ptxas, job, TOOL_PTXAS);
    job->spec.arch = arena_printf(&job->arena, "compute_%s", startswith(job->spec.arch, "sm_"));

    int r = run_ptxas(&ptxas, *input, mode_of(&job->spec));
    if (r < 0 || ptxas.exit_status == 0)
        return r;
    /* A ptxas that is older than libNVVM cannot judge. */
    if (bytes_contain(ptxas.log, "Unsupported .version") ||
        bytes_contain(ptxas.log, "not defined for option 'gpu-name'"))
        return 0;
    return conclude(&ptxas, input);
}

static bool will_have_lines(const Job *job, const Input *input) {
    array_foreach (option, &job->spec.ptxas_options)
        if (ptxas_option_find(*option) == ptxas_option_find("-lineinfo"))
            return true;
    return bytes_contain(input->data, "\t.file\t");
}

int step_assemble(Job *job) {
    const char *mode = mode_of(&job->spec);
    const Input *input = job->spec.inputs.items;
    Bytes cubin = {0};

    if (job->spec.inputs.count != 1)
        return job_fail(job, STATUS_INTERNAL, "assemble takes one input");

    /* The module would be assembled whole anyway. */
    if (job->spec.split && joins_without_nvlink(job->spec.arch) && will_have_lines(job, input))
        return job_leave_unjoined(job, "line tables cannot be joined below sm_90");

    int r = assemble(job, input, mode, &cubin);
    /* A part may lack what its inline PTX names, and draws warnings that the whole does not. */
    if (r < 0 && job->spec.split && job->result.status == STATUS_COMPILE_ERROR)
        return job_leave_unjoined(job, job->result.message);
    if (r < 0)
        return r;
    /* For a virtual architecture, ptxas gives no cubin. */
    if (!cubin.data) {
        job_add_output(job, bytes_of_string(""));
        return 0;
    }

    r = report_cubin(job, "ptxas", cubin);
    if (r >= 0 && report_lacks_spills(job, cubin))
        r = count_spills_again(job, input, mode);
    return r;
}
