#include "daemon/worker/tools/nvjitlink.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/worker/formats/link_input.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/tools/library.h"
#include "protocol/base/io.h"

enum { SUCCESS = 0, ERROR_UNRECOGNIZED_ARCH = 16, ERROR_UNSUPPORTED_ARCH = 17 };

typedef struct Linker Linker;

static struct {
    int (*create)(Linker **linker, uint32_t count, const char **options);
    int (*add)(Linker *linker, int type, const void *data, size_t size, const char *name);
    int (*complete)(Linker *linker), (*destroy)(Linker **linker);
    LibraryGetter cubin, info, errors;
} api;

static const LibrarySymbol symbols[] = {
    {"nvJitLinkCreate", &api.create},
    {"nvJitLinkAddData", &api.add},
    {"nvJitLinkComplete", &api.complete},
    {"nvJitLinkDestroy", &api.destroy},
    {"nvJitLinkGetLinkedCubinSize", &api.cubin.size},
    {"nvJitLinkGetLinkedCubin", &api.cubin.bytes},
    {"nvJitLinkGetInfoLogSize", &api.info.size},
    {"nvJitLinkGetInfoLog", &api.info.bytes},
    {"nvJitLinkGetErrorLogSize", &api.errors.size},
    {"nvJitLinkGetErrorLog", &api.errors.bytes},
    {0},
};

static const int input_types[] = {
    [INPUT_CUBIN] = 1,  [INPUT_PTX] = 2,    [INPUT_LTOIR] = 3,
    [INPUT_FATBIN] = 4, [INPUT_OBJECT] = 5, [INPUT_ARCHIVE] = 6,
};

typedef struct LinkAttempt {
    int result;
    const Input *refused;
    Bytes cubin;
} LinkAttempt;

static Strings options_of(Job *job, bool lto) {
    Arena *arena = &job->arena;
    Strings options = {0};

    *array_push(arena, &options) = arena_printf(arena, "-arch=%s", job->spec.arch);
    /* Its cache is the driver's, which it would load. */
    *array_push(arena, &options) = "-no-cache";
    if (lto)
        *array_push(arena, &options) = "-lto";
    if (job->spec.relocatable)
        *array_push(arena, &options) = "-r";
    array_foreach (option, &job->spec.nvvm_options)
        if (lto && !streq(*option, "-gen-lto"))
            *array_push(arena, &options) = arena_printf(arena, "-Xnvvm=%s", *option);
    array_foreach (option, &job->spec.ptxas_options)
        *array_push(arena, &options) = arena_printf(arena, "-Xptxas=%s", *option);
    return options;
}

static void add_log(Job *job, Linker *linker, LibraryGetter log) {
    job_add_tool_log(job,
                     bytes_of_string((const char *)library_get(log, linker, &job->arena).data));
}

static LinkAttempt run(Job *job, bool lto) {
    Strings options = options_of(job, lto);
    Linker *linker = NULL;
    LinkAttempt outcome = {.result = api.create(&linker, (uint32_t)options.count, options.items)};

    /* After a failed add, completing could still succeed, with nothing in the cubin. */
    array_foreach (input, &job->spec.inputs) {
        if (outcome.result != SUCCESS)
            break;
        outcome.result = api.add(linker, input_types[input->kind], input->data.data,
                                 input->data.size, input->name);
        outcome.refused = outcome.result == SUCCESS ? NULL : input;
    }
    if (outcome.result == SUCCESS)
        outcome.result = api.complete(linker);
    if (outcome.result == SUCCESS)
        outcome.cubin = library_get(api.cubin, linker, &job->arena);
    if (linker) {
        add_log(job, linker, api.info);
        add_log(job, linker, api.errors);
        api.destroy(&linker);
    }
    return outcome;
}

/* It tells of a symbol that is defined twice on standard error alone, and reports success. */
static int run_and_overhear(Job *job, bool lto, LinkAttempt *outcome) {
    _cleanup_close_ int heard = memfd_create("nvJitLink", MFD_CLOEXEC);
    _cleanup_close_ int own = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    _cleanup_(buffer_deinit) Buffer log = {0};

    if (heard < 0 || own < 0 || dup2(heard, STDERR_FILENO) < 0)
        return -errno;
    *outcome = run(job, lto);
    if (dup2(own, STDERR_FILENO) < 0 || lseek(heard, 0, SEEK_SET) < 0)
        return -errno;

    int r = read_to_end(heard, FRAME_MAX_META, &log);
    job_add_tool_log(job, buffer_bytes(&log));
    return r;
}

static int fail(Job *job, const LinkAttempt *outcome) {
    const Input *refused = outcome->refused;

    /* Nothing says that the library is left sound by a failure. */
    job->result.retire = true;
    if (outcome->result == ERROR_UNRECOGNIZED_ARCH || outcome->result == ERROR_UNSUPPORTED_ARCH)
        return job_fail_for_arch(job, "nvJitLink", job->spec.arch);
    if (refused && !job_first_error(job))
        return link_input_refuse(job, refused, job->spec.arch);
    if (refused && refused->kind == INPUT_PTX)
        ptx_locate_in_source(refused, &job->result.diagnostics, &job->arena);
    return job_fail_as_tool_says(job, "nvJitLink");
}

int nvjitlink_link(Job *job, bool lto, Bytes *cubin) {
    const char *path = tool_files_path(&job->setup->tools, TOOL_NVJITLINK);
    LinkAttempt outcome = {0};

    if (!path)
        return job_fail(job, STATUS_NO_TOOLKIT,
                        "the toolkit has no nvJitLink, which links LTO-IR: install its nvjitlink "
                        "package, or set CUDA_HOME");
    if (!library_open(path, symbols))
        return job_fail(job, STATUS_NO_TOOLKIT, "cannot load nvJitLink: %s", dlerror());

    int r = run_and_overhear(job, lto, &outcome);
    if (r < 0)
        return job_fail(job, STATUS_INTERNAL, "cannot collect nvJitLink's messages: %s",
                        strerror(-r));
    *cubin = outcome.cubin;
    return outcome.result != SUCCESS || job_first_error(job) ? fail(job, &outcome) : 0;
}
