/* nvvmd-worker: runs every step that needs no GPU. */

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <mimalloc.h>
#include <stdio.h>

#include "daemon/worker/serve.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/libnvvm.h"

static int identify(void) {
    unsigned major, minor, patch;
    Dl_info library;

    LLVMGetVersion(&major, &minor, &patch);
    if (!dladdr((void *)LLVMGetVersion, &library))
        return EXIT_FAILURE;

    /* Host objects are made for this target. */
    char *host = LLVMGetDefaultTargetTriple();

    printf("%s LLVM %u.%u.%u %s\n%s\n", SOURCE_DIGEST, major, minor, patch, host,
           library.dli_fname);
    LLVMDisposeMessage(host);
    return EXIT_SUCCESS;
}

#ifndef __SANITIZE_ADDRESS__
/* The compilers would abort, which looks like a crash, and a crash can change the back end. */
static void on_allocator_error(int error, void *unused) {
    (void)unused;
    if (error == ENOMEM || error == EOVERFLOW)
        serve_exit_exhausted();
}

__attribute__((constructor)) static void watch_allocator(void) {
    mi_register_error(on_allocator_error, NULL);
}
#endif

int main(int argc, char **argv) {
    static const Service service = {
        .profile = SANDBOX_COMPILER,
        .steps[STEP_PREPARE] = step_prepare,
        .steps[STEP_VERIFY] = step_verify,
        .steps[STEP_CODEGEN] = step_codegen,
        .steps[STEP_CHECK] = step_check,
        .steps[STEP_RELABEL] = step_relabel,
        .steps[STEP_MERGE] = step_merge,
        .steps[STEP_ASSEMBLE] = step_assemble,
        .steps[STEP_LINK] = step_link,
        .steps[STEP_PACK] = step_pack,
        .steps[STEP_DISASSEMBLE] = step_disassemble,
        .steps[STEP_EMBED] = step_embed,
        .steps[STEP_CUDAFE] = step_subcommand,
        .steps[STEP_CICC] = step_subcommand,
        .steps[STEP_PTXAS] = step_subcommand,
        .steps[STEP_FATBINARY] = step_subcommand,
        .steps[STEP_CICC_FRONT] = step_subcommand,
        .steps[STEP_PARTITION] = step_partition,
        .steps[STEP_CICC_PART] = step_cicc_part,
        .load = libnvvm_load,
        .warm_up = libnvvm_warm_up,
    };

    if (argc == 2 && streq(argv[1], WORKER_IDENTIFY))
        return identify();
    return serve(&service);
}
