/*
 * IR to PTX or LTO-IR. libNVVM can report success with code that is not the program, so unless the
 * job is raw, its answer is checked before it counts.
 */

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/formats/ptx_names.h"
#include "daemon/worker/formats/ptx_repair.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/libnvvm.h"
#include "protocol/base/io.h"

#define COMPLAINT_MAX MIB

/* An intrinsic that libNVVM does not know becomes a call, and a dot in a name goes through. */
int codegen_check_symbols(Job *job, Bytes ptx) {
    PtxStatement statement;

    while (ptx_next_statement(&ptx, &statement)) {
        Bytes name = statement.name;

        if (statement.kind == PTX_HEADER || statement.kind == PTX_SECTION || !name.size ||
            !memchr(name.data, '.', name.size))
            continue;
        job_diagnose(job, (Diagnostic){0},
                     bytes_start_with(name, "llvm.") ? "the intrinsic %s is not supported"
                                                     : "the name %s is not legal in PTX",
                     arena_copy(&job->arena, name));
    }
    return job_first_error(job) ? -EINVAL : 0;
}

Bytes codegen_repair(Job *job, Bytes ptx) {
    Buffer repaired = {0};

    ptx_repair(ptx, &repaired);
    return restore_clashing_names(job, job_take_buffer(job, &repaired));
}

static int check_success(Job *job, Bytes output) {
    if (!output.size)
        job_diagnose(job, (Diagnostic){0}, "it reported success and gave no code");
    else if (input_kind_of(output) != INPUT_LTOIR)
        codegen_check_symbols(job, output);

    if (!job_first_error(job))
        return 0;
    job->result.other_backend_may_work = true;
    return job_fail_as_logged(job, STATUS_COMPILE_ERROR, "libNVVM");
}

static _Noreturn void verify_and_exit(Job *job, int log_fd) {
    NvvmAnswer verdict;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(WORKER_SOCKET_FD);
    if (libnvvm_run(job, NVVM_VERIFY, &verdict) >= 0 && verdict.result != NVVM_SUCCESS)
        write_all(log_fd, verdict.log);
    _exit(EXIT_SUCCESS);
}

/* The verifier crashes on some IR that the compiler merely refuses, so a child runs it. */
static int read_verifiers_complaint(Job *job, Buffer *log) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        verify_and_exit(job, ends[1]);
    }

    int r = child < 0 ? -errno : 0;
    close(ends[1]);
    if (r >= 0)
        read_to_end(ends[0], COMPLAINT_MAX, log);
    close(ends[0]);
    if (r >= 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return r;
}

/*
 * A compile often says no more than "unsupported operation", where the verifier names the function
 * and the instruction. Its diagnostics then go first.
 */
static void explain_failure(Job *job, const NvvmAnswer *failure) {
    _cleanup_(buffer_deinit) Buffer complaint = {0};
    const Diagnostic *error = job_first_error(job);

    if (error && error->file)
        return;

    int r = read_verifiers_complaint(job, &complaint);
    if (r < 0)
        job_fail(job, STATUS_INTERNAL, "cannot start libNVVM's verifier: %s", strerror(-r));
    if (bytes_equal(buffer_bytes(&complaint), failure->log))
        return;

    Diagnostics vague = TAKE(job->result.diagnostics, (Diagnostics){0});
    job_add_tool_log(job, buffer_bytes(&complaint));
    array_foreach (diagnostic, &vague)
        *array_push(&job->arena, &job->result.diagnostics) = *diagnostic;
}

int step_codegen_with_libnvvm(Job *job) {
    NvvmAnswer answer;
    int r = libnvvm_run(job, NVVM_COMPILE, &answer);

    if (r < 0)
        return r;
    job_add_tool_log(job, answer.log);

    if (answer.result == NVVM_SUCCESS) {
        bool is_final = job->spec.raw || input_kind_of(answer.output) == INPUT_LTOIR;

        *array_push(&job->arena, &job->outputs) =
            is_final ? answer.output : codegen_repair(job, answer.output);
        return job->spec.raw ? 0 : check_success(job, answer.output);
    }
    if (!job->spec.raw && answer.result != NVVM_ERROR_INVALID_OPTION &&
        answer.result != NVVM_ERROR_OUT_OF_MEMORY) {
        job->result.other_backend_may_work = true;
        explain_failure(job, &answer);
    }
    return libnvvm_fail(job, &answer);
}
