/* libNVVM's verifier alone. It refuses some IR that compiles, so no compile waits on its word. */

#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/libnvvm.h"

int step_verify(Job *job) {
    NvvmAnswer answer;
    int r = libnvvm_run(job, NVVM_VERIFY, &answer);

    if (r < 0)
        return r;
    job_add_tool_log(job, answer.log);
    return answer.result == NVVM_SUCCESS ? 0 : libnvvm_fail(job, &answer);
}
