/*
 * The device link. nvlink does it, since every full toolkit has one, but not for LTO-IR: given that
 * together with anything else, nvlink drops kernels and reports success. nvJitLink gets it right.
 */

#include "daemon/worker/formats/join.h"
#include "daemon/worker/formats/join_check.h"
#include "daemon/worker/formats/line_table.h"
#include "daemon/worker/formats/link_input.h"
#include "daemon/worker/formats/report.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/command.h"
#include "daemon/worker/tools/nvjitlink.h"

static bool has_ltoir(const Inputs *inputs) {
    array_foreach (input, inputs)
        if (input->kind == INPUT_LTOIR)
            return true;
    return false;
}

static const char *arch_of_first_cubin(Job *job) {
    Cubin cubin;

    array_foreach (input, &job->spec.inputs)
        if (cubin_read(&cubin, input->data, &job->arena) >= 0)
            return cubin_arch_name(&cubin, &job->arena);
    return NULL;
}

static int conclude(ToolCommand *nvlink) {
    Job *job = nvlink->job;

    job_add_tool_log(job, nvlink->log);
    /* To nvlink, an input whose code it had to leave out is worth no more than a warning. */
    array_foreach (diagnostic, &job->result.diagnostics)
        if (startswith(diagnostic->message, "SM Arch (")) {
            diagnostic->severity = SEVERITY_ERROR;
            return job_fail_as_logged(job, STATUS_INVALID_INPUT, "nvlink");
        }
    return command_conclude(nvlink);
}

static int run_nvlink(ToolCommand *nvlink, Job *job) {
    command_init(nvlink, job, TOOL_NVLINK);
    /* nvlink takes a PTX file, and leaves its code out. */
    array_foreach (input, &job->spec.inputs)
        if (input->kind == INPUT_PTX)
            return job_fail(job, STATUS_INTERNAL, "%s was not assembled for nvlink", input->name);

    command_add(nvlink, "--arch=%s", job->spec.arch);
    command_add(nvlink, "--output-file=" COMMAND_OUTPUT);
    if (job->spec.relocatable)
        command_add(nvlink, "--relocatable-link");
    array_foreach (input, &job->spec.inputs)
        if (command_add_input(nvlink, "", input) < 0)
            return -EIO;
    return command_run(nvlink);
}

static int link_with_nvlink(Job *job, Bytes *cubin) {
    _cleanup_(command_deinit) ToolCommand nvlink;
    int r = run_nvlink(&nvlink, job);

    *cubin = nvlink.output;
    return r < 0 ? r : conclude(&nvlink);
}

/*
 * On sm_90, a part's kernel whose shared memory is all dynamic addresses it past the system's
 * share, but nvlink gives it a size of 0. Everywhere else, as in a whole program, that is counted.
 */
static void count_reserved_shared(Job *job, Bytes image) {
    Cubin cubin;

    if (cubin_read(&cubin, image, &job->arena) < 0 || cubin.arch != RESERVED_SHARED_ARCH)
        return;
    for (size_t i = 0; i < cubin.sections.count; i++) {
        const CubinSection *section = &cubin.sections.items[i];
        uint8_t *header = (uint8_t *)image.data + cubin.header.e_shoff + i * sizeof(Elf64_Shdr);

        if (startswith(section->name, ".nv.shared.") && section->header.sh_info &&
            !section->header.sh_size)
            memcpy(header + offsetof(Elf64_Shdr, sh_size), &(Elf64_Xword){RESERVED_SHARED_SIZE},
                   sizeof(Elf64_Xword));
    }
}

/* No bytes if it refuses: only the whole module can tell whether that is the user's fault. */
static int join_with_nvlink(Job *job, Bytes *cubin) {
    _cleanup_(command_deinit) ToolCommand nvlink;
    int r = run_nvlink(&nvlink, job);

    if (r < 0 || nvlink.log.size || !nvlink.output.data)
        return r;
    *cubin = nvlink.output;
    count_reserved_shared(job, *cubin);
    return 0;
}

static int join_parts(Job *job) {
    Bytes cubin = {0};

    if (joins_without_nvlink(job->spec.arch))
        cubin = join_cubins(job);
    else if (link_inputs_check(job) < 0 || join_with_nvlink(job, &cubin) < 0)
        return -EINVAL;

    const char *problem = cubin.size ? join_check(&job->spec.inputs, cubin, &job->arena)
                                     : "the parts hold something that cannot be joined";

    return problem ? job_leave_unjoined(job, problem) : report_cubin(job, "the joiner", cubin);
}

/* The linkers can leave out an input, and report success. */
static int check_kernels(Job *job, const char *linker) {
    Cubin cubin;

    array_foreach (input, &job->spec.inputs) {
        if (cubin_read(&cubin, input->data, &job->arena) < 0)
            continue;
        array_foreach (symbol, &cubin.symbols)
            if (cubin_symbol_is_kernel(symbol) && !report_find_kernel(job, symbol->name))
                return job_fail(job, STATUS_INTERNAL, "%s left out the kernel %s of %s", linker,
                                job_demangle(job, symbol->name), input->name);
    }
    return 0;
}

int step_link(Job *job) {
    if (job->spec.split)
        return join_parts(job);

    const ToolFiles *tools = &job->setup->tools;
    Bytes cubin = {0};
    int r = link_inputs_check(job);

    if (r < 0)
        return r;

    job->spec.arch = job->spec.arch ?: arch_of_first_cubin(job);
    if (!job->spec.arch)
        return job_fail(job, STATUS_INVALID_OPTION,
                        "no input tells which architecture to link for: name one");

    bool lto = has_ltoir(&job->spec.inputs);
    if (lto && job->spec.relocatable)
        return job_fail(job, STATUS_INVALID_OPTION,
                        "linking LTO-IR makes a whole program, which cannot be relocatable");

    bool by_library =
        lto || (!tool_files_path(tools, TOOL_NVLINK) && tool_files_path(tools, TOOL_NVJITLINK));
    r = by_library ? nvjitlink_link(job, lto, &cubin) : link_with_nvlink(job, &cubin);
    if (r < 0)
        return r;

    const char *linker = by_library ? "nvJitLink" : "nvlink";

    cubin_forget_file_times(job, cubin);
    r = report_cubin(job, linker, cubin) ?: check_kernels(job, linker);
    if (r >= 0 && lto && !job->result.kernels.count)
        return job_fail(job, STATUS_COMPILE_ERROR,
                        "no kernel is left: linking LTO-IR keeps only those in llvm.used");
    return r;
}
