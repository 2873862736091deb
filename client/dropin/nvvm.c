/*
 * libNVVM's public functions. All that is cheap goes to the real library, which thus judges every
 * argument as its version does, and has a twin of each program ready for when no daemon serves.
 *
 * `nvvmc run` preloads this file into every process, so nothing happens before the first call.
 */

#include "client/dropin/nvvm.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "protocol/arch.h"

#pragma GCC visibility push(default)
const char *nvvmGetErrorString(int result);
int nvvmVersion(int *major, int *minor);
int nvvmIRVersion(int *major, int *minor, int *debug_major, int *debug_minor);
int nvvmLLVMVersion(const char *arch, int *major);
int nvvmCreateProgram(Program **handle);
int nvvmDestroyProgram(Program **handle);
int nvvmAddModuleToProgram(Program *program, const char *data, size_t size, const char *name);
int nvvmLazyAddModuleToProgram(Program *program, const char *data, size_t size, const char *name);
int nvvmCompileProgram(Program *program, int count, const char **options);
int nvvmVerifyProgram(Program *program, int count, const char **options);
int nvvmGetCompiledResultSize(Program *program, size_t *size);
int nvvmGetCompiledResult(Program *program, char *result);
int nvvmGetProgramLogSize(Program *program, size_t *size);
int nvvmGetProgramLog(Program *program, char *log);
#pragma GCC visibility pop

/* What every libNVVM reads, and so the answer for those that predate nvvmLLVMVersion(). */
#define OLDEST_LLVM_READER 7

static struct {
    Arena arena;
    const char *path;
    void *handle;
} real;

static void real_load(void) {
    real.path = nvvm_locate(&real.arena);
    real.handle = real.path ? dlopen(real.path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!real.handle)
        fprintf(stderr, "nvvmd's libnvvm: %s; set NVVMD_LIBNVVM to NVIDIA's libnvvm.so.4\n",
                real.path ? dlerror() : "the real library was not found");
}

static void *real_symbol(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, real_load);
    return real.handle ? dlsym(real.handle, name) : NULL;
}

#define REAL(function) ((__typeof__(&(function)))real_symbol(#function))
#define CALL_REAL(function, ...)                                                                   \
    ({                                                                                             \
        __auto_type real_ = REAL(function);                                                        \
        real_ ? real_(__VA_ARGS__) : NVVM_ERROR_PROGRAM_CREATION_FAILURE;                          \
    })

const char *nvvmGetErrorString(int result) {
    __auto_type function = REAL(nvvmGetErrorString);

    return function ? function(result) : "NVIDIA's libnvvm.so.4 was not found";
}

int nvvmVersion(int *major, int *minor) {
    return CALL_REAL(nvvmVersion, major, minor);
}

int nvvmIRVersion(int *major, int *minor, int *debug_major, int *debug_minor) {
    return CALL_REAL(nvvmIRVersion, major, minor, debug_major, debug_minor);
}

int nvvmLLVMVersion(const char *arch, int *major) {
    if (REAL(nvvmLLVMVersion) || !real.handle)
        return CALL_REAL(nvvmLLVMVersion, arch, major);
    if (!arch || !major || arch_parse(&(Arch){0}, arch) < 0)
        return NVVM_ERROR_INVALID_INPUT;
    *major = OLDEST_LLVM_READER;
    return NVVM_SUCCESS;
}

int nvvmCreateProgram(Program **handle) {
    if (!handle)
        return NVVM_ERROR_INVALID_PROGRAM;

    _cleanup_free_ Program *program = calloc(1, sizeof *program);
    if (!program)
        return NVVM_ERROR_OUT_OF_MEMORY;

    int status = CALL_REAL(nvvmCreateProgram, (Program **)&program->twin);
    if (status == NVVM_SUCCESS)
        *handle = TAKE_PTR(program);
    return status;
}

int nvvmDestroyProgram(Program **handle) {
    if (!handle || !*handle)
        return NVVM_ERROR_INVALID_PROGRAM;

    _cleanup_free_ Program *program = TAKE_PTR(*handle);
    arena_deinit(&program->arena);
    buffer_deinit(&program->result);
    buffer_deinit(&program->log);
    return CALL_REAL(nvvmDestroyProgram, (Program **)&program->twin);
}

static int add_module(Program *program, Bytes data, const char *name, bool lazy) {
    if (!program)
        return NVVM_ERROR_INVALID_PROGRAM;

    /* Copy first: the twin must not get a module that we then have no memory for. */
    Module copy = {
        .name = arena_strdup(&program->arena, name ?: "<unnamed>"),
        .data = BYTES(data.data ? arena_copy(&program->arena, data) : "", data.size),
        .lazy = lazy,
    };
    Module *module =
        copy.name && copy.data.data ? array_push(&program->arena, &program->modules) : NULL;
    if (!module)
        return NVVM_ERROR_OUT_OF_MEMORY;
    *module = copy;

    const char *bytes = (const char *)data.data;
    int status = lazy ? CALL_REAL(nvvmLazyAddModuleToProgram, program->twin, bytes, data.size, name)
                      : CALL_REAL(nvvmAddModuleToProgram, program->twin, bytes, data.size, name);
    if (status != NVVM_SUCCESS)
        program->modules.count--;
    return status;
}

int nvvmAddModuleToProgram(Program *program, const char *data, size_t size, const char *name) {
    return add_module(program, BYTES(data, size), name, false);
}

int nvvmLazyAddModuleToProgram(Program *program, const char *data, size_t size, const char *name) {
    return add_module(program, BYTES(data, size), name, true);
}

static void copy_from_twin(Buffer *copy, void *twin, int (*get_size)(Program *, size_t *),
                           int (*get)(Program *, char *)) {
    size_t size = 0;

    buffer_deinit(copy);
    if (get_size(twin, &size) == NVVM_SUCCESS && buffer_extend(copy, size))
        get(twin, (char *)copy->data);
}

static int run_on_twin(const NvvmCall *call) {
    Program *program = call->program;
    int status = (call->verify ? REAL(nvvmVerifyProgram) : REAL(nvvmCompileProgram))(
        program->twin, call->option_count, call->options);

    copy_from_twin(&program->log, program->twin, REAL(nvvmGetProgramLogSize),
                   REAL(nvvmGetProgramLog));
    if (!call->verify)
        copy_from_twin(&program->result, program->twin, REAL(nvvmGetCompiledResultSize),
                       REAL(nvvmGetCompiledResult));
    return status;
}

static int run(const NvvmCall *call) {
    if (!call->program)
        return NVVM_ERROR_INVALID_PROGRAM;

    int status = nvvm_ask(call, real.path);
    if (status < 0)
        status = run_on_twin(call);
    return call->program->result.failed || call->program->log.failed ? NVVM_ERROR_OUT_OF_MEMORY
                                                                     : status;
}

int nvvmCompileProgram(Program *program, int count, const char **options) {
    return run(&(NvvmCall){program, options, count, .verify = false});
}

int nvvmVerifyProgram(Program *program, int count, const char **options) {
    return run(&(NvvmCall){program, options, count, .verify = true});
}

/* No result, or no log, is one NUL. */
static Bytes given_out(const Buffer *buffer) {
    return BYTES(buffer_string(buffer), MAX(buffer->size, 1));
}

static int give_size(const Buffer *buffer, size_t *size) {
    if (!size)
        return NVVM_ERROR_INVALID_INPUT;
    *size = given_out(buffer).size;
    return NVVM_SUCCESS;
}

static int give_bytes(const Buffer *buffer, char *destination) {
    Bytes bytes = given_out(buffer);

    if (!destination)
        return NVVM_ERROR_INVALID_INPUT;
    memcpy(destination, bytes.data, bytes.size);
    return NVVM_SUCCESS;
}

int nvvmGetCompiledResultSize(Program *program, size_t *size) {
    return program ? give_size(&program->result, size) : NVVM_ERROR_INVALID_PROGRAM;
}

int nvvmGetCompiledResult(Program *program, char *result) {
    return program ? give_bytes(&program->result, result) : NVVM_ERROR_INVALID_PROGRAM;
}

int nvvmGetProgramLogSize(Program *program, size_t *size) {
    return program ? give_size(&program->log, size) : NVVM_ERROR_INVALID_PROGRAM;
}

int nvvmGetProgramLog(Program *program, char *log) {
    return program ? give_bytes(&program->log, log) : NVVM_ERROR_INVALID_PROGRAM;
}
