/*
 * nvvmd-action: runs one job on a machine of a farm, with the code that a worker would run. It has
 * no LLVM, which keeps what a farm has to stage small.
 */

#include <link.h>
#include <stdio.h>

#include "daemon/worker/serve.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/libnvvm.h"

static int print_library(struct dl_phdr_info *library, size_t size, void *context) {
    const char *path = library->dlpi_name;

    (void)size, (void)context;
    if (path[0] == '/' && !matches("@(ld*|lib@(c|m|dl|rt|pthread)).so*", basename(path)))
        puts(path);
    return 0;
}

int main(int argc, char **argv) {
    static const Service service = {
        .profile = SANDBOX_COMPILER,
        .steps[STEP_CODEGEN] = step_codegen_with_libnvvm,
        .steps[STEP_ASSEMBLE] = step_assemble,
        .steps[STEP_CICC] = step_subcommand,
        .steps[STEP_PTXAS] = step_subcommand,
        .steps[STEP_CICC_FRONT] = step_subcommand,
        .steps[STEP_CICC_PART] = step_cicc_part,
        .load = libnvvm_load,
    };

    if (argc == 2 && streq(argv[1], WORKER_IDENTIFY))
        return dl_iterate_phdr(print_library, NULL);
    return serve_once(&service);
}
