#include "daemon/worker/tools/libnvvm.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/worker/tools/library.h"

/* CUDA 12.0 brought this version of NVVM IR, and reads no older one. */
#define IR_VERSION_MAJOR 2
/* The log and LTO-IR have the name, so it cannot be the file's path. */
#define LIBDEVICE_NAME "libdevice"

typedef struct NvvmProgram NvvmProgram;
typedef int AddModule(NvvmProgram *program, const void *data, size_t size, const char *name);
typedef int Process(NvvmProgram *program, int count, const char **options);

static struct {
    int (*ir_version)(int *major, int *minor, int *debug_major, int *debug_minor);
    const char *(*error_string)(int result);
    int (*create)(NvvmProgram **program), (*destroy)(NvvmProgram **program);
    AddModule *add, *add_lazily;
    Process *compile, *verify;
    LibraryGetter output, log;
} nvvm;

static const LibrarySymbol symbols[] = {
    {"nvvmIRVersion", &nvvm.ir_version},
    {"nvvmGetErrorString", &nvvm.error_string},
    {"nvvmCreateProgram", &nvvm.create},
    {"nvvmDestroyProgram", &nvvm.destroy},
    {"nvvmAddModuleToProgram", &nvvm.add},
    {"nvvmLazyAddModuleToProgram", &nvvm.add_lazily},
    {"nvvmCompileProgram", &nvvm.compile},
    {"nvvmVerifyProgram", &nvvm.verify},
    {"nvvmGetCompiledResultSize", &nvvm.output.size},
    {"nvvmGetCompiledResult", &nvvm.output.bytes},
    {"nvvmGetProgramLogSize", &nvvm.log.size},
    {"nvvmGetProgramLog", &nvvm.log.bytes},
    {0},
};

typedef struct KnownTarget {
    const char *arch;
    unsigned ptx_version;
} KnownTarget;

static struct {
    Arena *arena; /* lasts as long as the worker */
    const char *nvvm_problem, *libdevice_problem;
    int debug_minor;
    Bytes libdevice;
    ARRAY(KnownTarget) targets;
} loaded;

/* Returns what is wrong, or NULL. */
static const char *load_library(const char *path, Arena *arena) {
    int major = 0, minor = 0, debug_major;

    if (!path)
        return "the toolkit has no libNVVM: install its nvvm package, or set CUDA_HOME";
    if (!library_open(path, symbols))
        return arena_printf(arena, "cannot load libNVVM: %s", dlerror());
    nvvm.ir_version(&major, &minor, &debug_major, &loaded.debug_minor);
    if (major < IR_VERSION_MAJOR)
        return arena_printf(arena, "%s is too old: it reads NVVM IR %d.%d; use CUDA 12 or later",
                            path, major, minor);
    return NULL;
}

static const char *load_libdevice(const char *path, Arena *arena) {
    struct stat file;

    if (!path)
        return "the toolkit has no libdevice: install its nvvm package, or set CUDA_HOME";

    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *data = fd < 0 || fstat(fd, &file) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return arena_printf(arena, "cannot read %s: %s", path, strerror(errno));
    loaded.libdevice = BYTES(data, (size_t)file.st_size);
    return NULL;
}

void libnvvm_load(const WorkerSetup *setup, Arena *arena) {
    loaded.arena = arena;
    loaded.nvvm_problem = load_library(tool_files_path(&setup->tools, TOOL_NVVM), arena);
    loaded.libdevice_problem =
        load_libdevice(tool_files_path(&setup->tools, TOOL_LIBDEVICE), arena);
}

unsigned libnvvm_debug_minor(void) {
    return (unsigned)loaded.debug_minor;
}

int libnvvm_libdevice(Job *job, Bytes *bitcode) {
    if (loaded.libdevice_problem)
        return job_fail(job, STATUS_NO_TOOLKIT, "%s", loaded.libdevice_problem);
    *bitcode = loaded.libdevice;
    return 0;
}

static Bytes without_nul(Bytes text) {
    return BYTES(text.data, text.size && !text.data[text.size - 1] ? text.size - 1 : text.size);
}

static int run(Job *job, NvvmAction action, const Inputs *inputs, const Strings *options,
               NvvmAnswer *answer) {
    Process *process = action == NVVM_COMPILE ? nvvm.compile : nvvm.verify;
    NvvmProgram *program;

    if (loaded.nvvm_problem)
        return job_fail(job, STATUS_NO_TOOLKIT, "%s", loaded.nvvm_problem);
    if (nvvm.create(&program) != NVVM_SUCCESS)
        return job_fail(job, STATUS_INTERNAL, "libNVVM cannot create a program");

    *answer = (NvvmAnswer){0};
    array_foreach (input, inputs)
        if (answer->result == NVVM_SUCCESS)
            answer->result = (input->lazy ? nvvm.add_lazily : nvvm.add)(
                program, input->data.data, input->data.size, input->name);
    if (answer->result == NVVM_SUCCESS)
        answer->result = process(program, (int)options->count, options->items);

    answer->log = without_nul(library_get(nvvm.log, program, &job->arena));
    if (action == NVVM_COMPILE && answer->result == NVVM_SUCCESS)
        answer->output = library_get(nvvm.output, program, &job->arena);
    /* LTO-IR is binary, and all of it counts. */
    if (answer->output.size && input_kind_of(answer->output) != INPUT_LTOIR)
        answer->output = without_nul(answer->output);
    nvvm.destroy(&program);
    return 0;
}

static const char *arch_option(Job *job, const char *arch) {
    return arena_printf(&job->arena, "-arch=compute_%s", arch + strlen("sm_"));
}

static int gather_inputs(Job *job, Inputs *inputs) {
    bool wants_libdevice = !job->spec.no_libdevice;

    array_foreach (input, &job->spec.inputs) {
        *array_push(&job->arena, inputs) = *input;
        wants_libdevice &= input->kind != INPUT_LIBDEVICE;
    }
    if (wants_libdevice)
        *array_push(&job->arena, inputs) =
            (Input){.name = LIBDEVICE_NAME, .kind = INPUT_LIBDEVICE, .lazy = true};

    array_foreach (input, inputs)
        if (input->kind == INPUT_LIBDEVICE && libnvvm_libdevice(job, &input->data) < 0)
            return -ENOENT;
    return 0;
}

int libnvvm_run(Job *job, NvvmAction action, NvvmAnswer *answer) {
    const JobSpec *spec = &job->spec;
    Strings options = {0};
    Inputs inputs = {0};

    if (loaded.nvvm_problem)
        return job_fail(job, STATUS_NO_TOOLKIT, "%s", loaded.nvvm_problem);

    if (spec->arch)
        *array_push(&job->arena, &options) = arch_option(job, spec->arch);
    array_foreach (option, &spec->nvvm_options)
        *array_push(&job->arena, &options) = *option;
    if (spec->lto && !strings_contain(&options, "-gen-lto"))
        *array_push(&job->arena, &options) = "-gen-lto";

    int r = gather_inputs(job, &inputs);
    return r < 0 ? r : run(job, action, &inputs, &options, answer);
}

int libnvvm_fail(Job *job, const NvvmAnswer *answer) {
    job->result.tool_status = (uint64_t)answer->result;
    if (answer->result == NVVM_ERROR_OUT_OF_MEMORY) {
        job->result.retire = true;
        return job_fail(job, STATUS_MEMORY_LIMIT, "libNVVM ran out of memory");
    }
    if (answer->result == NVVM_ERROR_INVALID_OPTION && !job_first_error(job))
        return job_fail_as_logged(job, STATUS_INVALID_OPTION, "libNVVM");
    if (!job->log.size)
        return job_fail(job, STATUS_COMPILE_ERROR, "libNVVM: %s",
                        nvvm.error_string(answer->result));
    return job_fail_as_tool_says(job, "libNVVM");
}

/* Compiles a small kernel that both readers take. The header of its PTX has the facts. */
static int compile_sample(Job *job, const char *arch, NvvmAnswer *answer) {
    static const char sample[] =
        "target triple = \"nvptx64-nvidia-cuda\"\n"
        "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-"
        "i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"\n"
        "define void @sample(float* %p) {\n"
        "  %x = load float, float* %p\n"
        "  %y = fmul float %x, %x\n"
        "  store float %y, float* %p\n"
        "  ret void\n"
        "}\n"
        "!nvvm.annotations = !{!0}\n"
        "!0 = !{void (float*)* @sample, !\"kernel\", i32 1}\n"
        "!nvvmir.version = !{!1}\n"
        "!1 = !{i32 2, i32 0}\n";
    Input input = {.name = "sample", .data = bytes_of_string(sample)};
    const char *option = arch_option(job, arch);

    return run(job, NVVM_COMPILE, &(Inputs){.items = &input, .count = 1},
               &(Strings){.items = &option, .count = 1}, answer);
}

/* Zero if the PTX has none. */
static unsigned version_of(Bytes ptx) {
    size_t at = ptx.size ? bytes_offset_past(ptx, 0, ".version ") : 0;
    char *end;

    if (at == ptx.size)
        return 0;

    unsigned major = (unsigned)strtoul((const char *)ptx.data + at, &end, 10);

    return 10 * major + (*end == '.' ? (unsigned)strtoul(end + 1, NULL, 10) : 0);
}

int libnvvm_ptx_version(Job *job, const char *arch, unsigned *version) {
    NvvmAnswer answer = {0};

    array_foreach (known, &loaded.targets)
        if (streq(known->arch, arch)) {
            *version = known->ptx_version;
            return 0;
        }

    int r = compile_sample(job, arch, &answer);
    if (r < 0)
        return r;
    if (answer.result == NVVM_ERROR_INVALID_OPTION)
        return job_fail_for_arch(job, "libNVVM", arch);
    *version = version_of(answer.output);
    if (!*version)
        return job_fail(job, STATUS_NO_TOOLKIT, "libNVVM cannot compile a trivial kernel: %s",
                        arena_copy(&job->arena, answer.log));

    *array_push(loaded.arena, &loaded.targets) =
        (KnownTarget){.arch = arena_strdup(loaded.arena, arch), .ptx_version = *version};
    return 0;
}

/* Each reader is a compiler of its own, whose first compile takes several times as long. */
bool libnvvm_warm_up(Job *job) {
    static const char *const one_per_reader[] = {"sm_80", "sm_100"};
    static size_t next;
    unsigned version;

    if (libnvvm_ptx_version(job, one_per_reader[next++], &version) < 0)
        return false;
    return next < ARRAY_SIZE(one_per_reader);
}
