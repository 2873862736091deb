/*
 * A stand-in for libcuda.so.1, built against the real cuda.h. It compiles with nvJitLink, so its
 * cubins and logs are real ones, and it aborts on any breach of the API's documented contract.
 * execute.c runs kernels.
 *
 * A worker's environment is clean, so the machine is described by a file beside the library:
 *
 *   version 13000     the driver's CUDA version
 *   init 803          what cuInit returns
 *   gpu 90 0          one line a GPU: its architecture and compute mode. Byte i of its UUID is
 *                     16 * its position + i.
 *   taken 1           another process has the contexts
 *   mig 1             the GPUs are MIG instances, of which a process sees one
 *   full 1            no module fits into their memory
 *
 * A context shows as a descriptor named "gpu-context" in /proc/PID/fd.
 */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <nvJitLink.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/driver/stand_in.h"

#define GPUS_MAX 8
#define OPTIONS_MAX 16

typedef struct Log {
    char *buffer;
    void **size; /* in the caller's array: the capacity going in, the length coming out */
    size_t capacity, length;
} Log;

struct CUlinkState_st {
    CUcontext context;
    nvJitLinkHandle linker;
    Log info, errors;
    bool failed;
    void *cubin;
    size_t cubin_size;
};

static struct {
    bool described, started;
    int version, init, taken, mig, full, count, visible_count;
    struct CUctx_st gpus[GPUS_MAX];
    CUcontext visible[GPUS_MAX];
} machine;

static _Thread_local CUcontext current;

CUcontext current_context(void) {
    return current;
}

void path_beside_library(char *path, size_t size, const char *suffix) {
    Dl_info self;

    REQUIRE(dladdr(&machine, &self));
    snprintf(path, size, "%s%s", self.dli_fname, suffix);
}

static void describe_machine(void) {
    char path[4096], line[100], *rest;

    if (machine.described)
        return;
    path_beside_library(path, sizeof path, ".machine");

    FILE *file = fopen(path, "re");
    REQUIRE(file);
    while (fgets(line, sizeof line, file)) {
        int value = strtol(line + strcspn(line, " "), &rest, 10);

        if (line[0] == 'g' && machine.count < GPUS_MAX) {
            machine.gpus[machine.count] = (struct CUctx_st){
                .position = machine.count, .arch = value, .mode = strtol(rest, NULL, 10)};
            machine.count++;
        } else {
            *(line[0] == 'v'   ? &machine.version
              : line[0] == 'i' ? &machine.init
              : line[0] == 'm' ? &machine.mig
              : line[0] == 'f' ? &machine.full
                               : &machine.taken) = value;
        }
    }
    fclose(file);
    machine.described = true;
}

/* As in the real driver, the list ends at the first entry that names no GPU. */
static void choose_visible(const char *list) {
    char *end;

    for (int i = 0; i < machine.count; i++) {
        unsigned long position = list ? strtoul(list, &end, 10) : (unsigned long)i;

        if ((list && end == list) || position >= (unsigned long)machine.count)
            return;
        machine.visible[machine.visible_count++] = &machine.gpus[position];
        if (list)
            list = end + (*end == ',');
    }
}

/* The first, unless another is named: byte 0 of its UUID tells which. */
static void choose_instance(const char *list) {
    bool is_named = list && strncmp(list, "MIG-", 4) == 0;
    unsigned long position = is_named ? strtoul(list + 4, NULL, 16) >> 28 : 0;

    if (position < (unsigned long)machine.count)
        machine.visible[machine.visible_count++] = &machine.gpus[position];
}

/* The real library has these calls in it. A sandbox answers one that it lacks with ENOSYS. */
static bool may_make_own_calls(void) {
    cpu_set_t cpus;

    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0 ||
        sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return false;
    return fcntl(-1, F_SETLK, NULL) < 0 && errno == EBADF;
}

bool module_fits_memory(void) {
    const char *loading = getenv("CUDA_MODULE_LOADING");

    return !machine.full || !loading || strcmp(loading, "EAGER") != 0;
}

static CUcontext gpu_of(CUdevice device) {
    REQUIRE(machine.started && device >= 0 && device < machine.visible_count);
    return machine.visible[device];
}

CUresult cuInit(unsigned Flags) {
    REQUIRE(Flags == 0);
    describe_machine();
    if (machine.init || machine.started)
        return machine.init;
    if (!may_make_own_calls())
        return CUDA_ERROR_OPERATING_SYSTEM;
    (machine.mig ? choose_instance : choose_visible)(getenv("CUDA_VISIBLE_DEVICES"));
    machine.started = machine.visible_count > 0;
    return machine.started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* cuda-python finds every function through this. The stand-in has the newest form of each. */
CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus) {
    char path[4096], newer[100];

    (void)cudaVersion, (void)flags, (void)symbolStatus;
    path_beside_library(path, sizeof path, "");
    snprintf(newer, sizeof newer, "%s_v2", symbol);

    void *self = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    *pfn = dlsym(self, newer) ?: dlsym(self, symbol);
    dlclose(self);
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    describe_machine();
    *driverVersion = machine.version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    REQUIRE(machine.started);
    *count = machine.visible_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE(machine.started);
    *device = ordinal;
    return ordinal >= 0 && ordinal < machine.visible_count ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, len, "Stand-in GPU %d", gpu_of(dev)->position);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(16 * gpu_of(dev)->position + i);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *pi = gpu_of(dev)->arch / 10;
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *pi = gpu_of(dev)->arch % 10;
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)
        *pi = gpu_of(dev)->mode;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *pi = 1;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    CUcontext gpu = gpu_of(dev);

    if (machine.taken || gpu->mode == CU_COMPUTEMODE_PROHIBITED)
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    if (gpu->references++ == 0)
        gpu->marker = memfd_create("gpu-context", MFD_CLOEXEC);
    *pctx = gpu;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    CUcontext gpu = gpu_of(dev);

    REQUIRE(gpu->references > 0);
    if (--gpu->references > 0)
        return CUDA_SUCCESS;
    close(gpu->marker);
    if (gpu->device)
        ptx_device_free(gpu->device);
    gpu->device = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    REQUIRE(!ctx || ctx->references > 0);
    current = ctx;
    return CUDA_SUCCESS;
}

static void add_to_log(Log *log, const char *text) {
    if (!log->buffer)
        return;
    snprintf(log->buffer + log->length, log->capacity - log->length, "%s", text);
    log->length = strlen(log->buffer);
    *log->size = (void *)log->length;
}

static void copy_logs(CUlinkState link) {
    static char text[1 << 16];
    size_t size = 0;

    nvJitLinkGetInfoLogSize(link->linker, &size);
    if (size && size < sizeof text && nvJitLinkGetInfoLog(link->linker, text) == 0)
        add_to_log(&link->info, text);
    nvJitLinkGetErrorLogSize(link->linker, &size);
    if (size && size < sizeof text && nvJitLinkGetErrorLog(link->linker, text) == 0)
        add_to_log(&link->errors, text);
}

static void spell_target(char *word, size_t size, unsigned target) {
    snprintf(word, size, "-arch=sm_%u%s", target % CU_COMPUTE_ACCELERATED_TARGET_BASE,
             target >= CU_COMPUTE_FAMILY_TARGET_BASE        ? "f"
             : target >= CU_COMPUTE_ACCELERATED_TARGET_BASE ? "a"
                                                            : "");
}

/* Spells a compiler's option as nvJitLink takes it. False for any other. */
static bool spell_option(char *word, size_t size, CUjit_option option, unsigned value) {
    switch (option) {
    case CU_JIT_MAX_REGISTERS:
        return snprintf(word, size, "-maxrregcount=%u", value);
    case CU_JIT_OPTIMIZATION_LEVEL:
        return snprintf(word, size, "-Xptxas=-O%u", value);
    case CU_JIT_CACHE_MODE:
        REQUIRE(value == CU_JIT_CACHE_OPTION_CG || value == CU_JIT_CACHE_OPTION_CA);
        return snprintf(word, size, "-Xptxas=-dlcm=c%c", "?ga"[value]);
    case CU_JIT_GENERATE_DEBUG_INFO:
        return snprintf(word, size, "-g");
    case CU_JIT_GENERATE_LINE_INFO:
        return snprintf(word, size, "-lineinfo");
    case CU_JIT_LOG_VERBOSE:
        return snprintf(word, size, "-Xptxas=-v");
    default:
        return false;
    }
}

static void take_log_option(CUlinkState link, CUjit_option option, void **value) {
    bool is_info = option == CU_JIT_INFO_LOG_BUFFER || option == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES;
    Log *log = is_info ? &link->info : &link->errors;

    if (option == CU_JIT_INFO_LOG_BUFFER || option == CU_JIT_ERROR_LOG_BUFFER) {
        log->buffer = *value;
        return;
    }
    REQUIRE(is_info || option == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    log->size = value;
    log->capacity = (size_t)*value;
    *value = NULL;
}

/* Touches every byte that the caller said was there. */
static void clear_log(Log *log) {
    REQUIRE(!log->buffer == !log->capacity);
    if (log->buffer)
        memset(log->buffer, 0, log->capacity);
}

CUresult cuLinkCreate(unsigned numOptions, CUjit_option *options, void **optionValues,
                      CUlinkState *stateOut) {
    char words[OPTIONS_MAX][40] = {"", "-no-cache"};
    const char *arguments[OPTIONS_MAX];
    unsigned count = 2;

    REQUIRE(current && current->references > 0 && numOptions < OPTIONS_MAX - 2);
    /* Whatever an earlier job made should have gone with it. */
    REQUIRE(current->links == 0 && current->modules == 0);

    CUlinkState link = calloc(1, sizeof *link);
    REQUIRE(link);
    spell_target(words[0], sizeof words[0], current->arch);
    for (unsigned i = 0; i < numOptions; i++) {
        unsigned value = (uintptr_t)optionValues[i];

        if (options[i] == CU_JIT_TARGET)
            spell_target(words[0], sizeof words[0], value);
        else if (spell_option(words[count], sizeof words[0], options[i], value))
            count++;
        else
            take_log_option(link, options[i], &optionValues[i]);
    }
    clear_log(&link->info);
    clear_log(&link->errors);

    for (unsigned i = 0; i < count; i++)
        arguments[i] = words[i];
    if (nvJitLinkCreate(&link->linker, count, arguments) != NVJITLINK_SUCCESS) {
        free(link);
        return CUDA_ERROR_INVALID_VALUE;
    }
    link->context = current;
    current->links++;
    *stateOut = link;
    return CUDA_SUCCESS;
}

/* PTX 8.x came with CUDA 12, and 9.x with 13. */
static bool is_too_new(const char *ptx) {
    const char *version = strstr(ptx, ".version ");

    return version && strtol(version + strlen(".version "), NULL, 10) + 4 > machine.version / 1000;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned numOptions, CUjit_option *options,
                       void **optionValues) {
    static const nvJitLinkInputType types[] = {
        [CU_JIT_INPUT_CUBIN] = NVJITLINK_INPUT_CUBIN,
        [CU_JIT_INPUT_PTX] = NVJITLINK_INPUT_PTX,
        [CU_JIT_INPUT_FATBINARY] = NVJITLINK_INPUT_FATBIN,
        [CU_JIT_INPUT_OBJECT] = NVJITLINK_INPUT_OBJECT,
        [CU_JIT_INPUT_LIBRARY] = NVJITLINK_INPUT_LIBRARY,
    };
    bool is_ptx = type == CU_JIT_INPUT_PTX;

    REQUIRE(state->context == current && !state->failed && type <= CU_JIT_INPUT_LIBRARY);
    REQUIRE(!numOptions && !options && !optionValues);
    REQUIRE(!is_ptx || strnlen(data, size) == size - 1);

    state->failed = true;
    if (is_ptx && is_too_new(data))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (nvJitLinkAddData(state->linker, types[type], data, size, name) != NVJITLINK_SUCCESS) {
        copy_logs(state);
        return is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    state->failed = false;
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **cubinOut, size_t *sizeOut) {
    REQUIRE(state->context == current && !state->failed && !state->cubin);
    state->failed = nvJitLinkComplete(state->linker) != NVJITLINK_SUCCESS;
    copy_logs(state);
    if (state->failed)
        return CUDA_ERROR_UNKNOWN;

    nvJitLinkGetLinkedCubinSize(state->linker, &state->cubin_size);
    state->cubin =
        mmap(NULL, state->cubin_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(state->cubin != MAP_FAILED);
    nvJitLinkGetLinkedCubin(state->linker, state->cubin);
    *cubinOut = state->cubin;
    *sizeOut = state->cubin_size;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state) {
    REQUIRE(state->context->references > 0);
    /* The cubin was the link's: from now on, touching it or freeing it is a crash. */
    if (state->cubin)
        mprotect(state->cubin, state->cubin_size, PROT_NONE);
    nvJitLinkDestroy(&state->linker);
    state->context->links--;
    free(state);
    return CUDA_SUCCESS;
}
