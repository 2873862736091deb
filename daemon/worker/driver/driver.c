#include "daemon/worker/driver/driver.h"

#include <dlfcn.h>
#include <strings.h>

#include "daemon/worker/tools/library.h"

enum { ATTRIBUTE_COMPUTE_MODE = 20, ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };
enum { COMPUTE_MODE_EXCLUSIVE_PROCESS = 3 };

#define OR_WITHOUT_JIT ", or compile without --jit, for a named architecture"

Cuda cuda;

static const LibrarySymbol symbols[] = {
    {"cuInit", &cuda.init},
    {"cuDriverGetVersion", &cuda.version},
    {"cuGetErrorString", &cuda.error_string},
    {"cuDeviceGetCount", &cuda.device_count},
    {"cuDeviceGet", &cuda.device},
    {"cuDeviceGetUuid_v2", &cuda.device_uuid},
    {"cuDeviceGetAttribute", &cuda.device_attribute},
    {"cuDevicePrimaryCtxRetain", &cuda.context_retain},
    {"cuDevicePrimaryCtxRelease_v2", &cuda.context_release},
    {"cuCtxSetCurrent", &cuda.context_set},
    {"cuLinkCreate_v2", &cuda.link_create},
    {"cuLinkAddData_v2", &cuda.link_add},
    {"cuLinkComplete", &cuda.link_complete},
    {"cuLinkDestroy", &cuda.link_destroy},
    {"cuModuleLoadData", &cuda.module_load},
    {"cuModuleUnload", &cuda.module_unload},
    {0},
};

static struct {
    int version; /* 13000 is CUDA 13.0; 0 until the driver is loaded */
    char content[XXH3_HEX_SIZE];
    CudaContext *context;
    int context_device;
} driver;

static const char *advice_for(int result) {
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        return "libcuda.so.1 is the toolkit's stub, not a driver: take its stubs folder out of the "
               "daemon's LD_LIBRARY_PATH, and install NVIDIA's driver" OR_WITHOUT_JIT;
    case CUDA_ERROR_NO_DEVICE:
        return "the driver finds no GPU: check that nvidia-smi lists one, and that the daemon may "
               "open /dev/nvidia*" OR_WITHOUT_JIT;
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "the GPU is closed to new processes by its compute mode: end the program that "
               "holds it" OR_WITHOUT_JIT;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "the GPU has no memory left for the driver's JIT: free some" OR_WITHOUT_JIT;
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
        return "the driver lacks its JIT: install libnvidia-ptxjitcompiler" OR_WITHOUT_JIT;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "libcuda.so.1 and the kernel's driver are of different versions: restart the "
               "machine if the driver was just updated" OR_WITHOUT_JIT;
    default:
        return NULL;
    }
}

int driver_fail(Job *job, int result, const char *action) {
    const char *advice = advice_for(result), *text = NULL;

    job->result.retire = true;
    if (advice)
        return job_fail(job, STATUS_DRIVER_ERROR, "%s", advice);
    cuda.error_string(result, &text);
    return job_fail(job, STATUS_DRIVER_ERROR, "the driver cannot %s: %s (error %d)", action,
                    text ?: "no reason given", result);
}

static int load(Job *job) {
    Dl_info library;
    int version = 0;

    if (!library_open("libcuda.so.1", symbols)) {
        job->result.retire = true;
        return job_fail(job, STATUS_DRIVER_ERROR,
                        "no GPU driver (%s): install NVIDIA's driver" OR_WITHOUT_JIT, dlerror());
    }

    int result = cuda.init(0) ?: cuda.version(&version);
    if (result != CUDA_SUCCESS)
        return driver_fail(job, result, "start");
    /* Many releases of the driver share one CUDA version. */
    if (!dladdr((void *)cuda.init, &library) ||
        file_hash(library.dli_fname, &hash_xxh3, NULL, driver.content, &(FileStamp){0}) < 0)
        return job_fail(job, STATUS_DRIVER_ERROR, "cannot read libcuda.so.1 to identify it");
    driver.version = version;
    return 0;
}

/* `name` is GPU- or MIG- and the UUID, with its dashes. */
static bool has_uuid(int device, const char *name) {
    uint8_t uuid[16];
    char hex[2 * sizeof uuid + 1];
    const char *digit = hex;

    if (cuda.device_uuid(uuid, device) != CUDA_SUCCESS)
        return false;
    bytes_to_hex(BYTES(uuid, sizeof uuid), hex);
    for (name = strchrnul(name, '-'); *name; name++)
        if (*name != '-' && strncasecmp(name, digit++, 1) != 0)
            return false;
    return !*digit;
}

static int find_device(Job *job, int *device) {
    const char *wanted = job->spec.device;
    int count = 0, result = cuda.device_count(&count);

    for (int i = 0; i < count && result == CUDA_SUCCESS; i++) {
        result = cuda.device(device, i);
        if (result == CUDA_SUCCESS && (!wanted || has_uuid(*device, wanted)))
            return 0;
    }
    if (result != CUDA_SUCCESS || !count)
        return driver_fail(job, result ?: CUDA_ERROR_NO_DEVICE, "list its GPUs");
    return job_fail(job, STATUS_DRIVER_ERROR,
                    "the daemon sees no GPU %s: check that it may open that device" OR_WITHOUT_JIT,
                    wanted);
}

int gpu_find(Job *job, Gpu *gpu) {
    int major = 0, minor = 0, mode = 0;
    int r = driver.version ? 0 : load(job);

    if (r >= 0)
        r = find_device(job, &gpu->device);
    if (r < 0)
        return r;

    int result = cuda.device_attribute(&major, ATTRIBUTE_MAJOR, gpu->device)
                     ?: cuda.device_attribute(&minor, ATTRIBUTE_MINOR, gpu->device)
                     ?: cuda.device_attribute(&mode, ATTRIBUTE_COMPUTE_MODE, gpu->device);
    if (result != CUDA_SUCCESS)
        return driver_fail(job, result, "describe the GPU");

    gpu->arch = arena_printf(&job->arena, "sm_%d%d", major, minor);
    gpu->exclusive = mode == COMPUTE_MODE_EXCLUSIVE_PROCESS;
    gpu->cuda_version =
        arena_printf(&job->arena, "%d.%d", driver.version / 1000, driver.version % 1000 / 10);
    gpu->driver = arena_printf(&job->arena, "CUDA %s %s", gpu->cuda_version, driver.content);
    return 0;
}

int gpu_acquire(Job *job, const Gpu *gpu) {
    if (driver.context && driver.context_device == gpu->device)
        return 0;

    gpu_release();
    driver.context_device = gpu->device;
    int result =
        cuda.context_retain(&driver.context, gpu->device) ?: cuda.context_set(driver.context);
    return result == CUDA_SUCCESS ? 0 : driver_fail(job, result, "make a context");
}

void gpu_release(void) {
    if (!driver.context)
        return;
    driver.context = NULL;
    cuda.context_set(NULL);
    cuda.context_release(driver.context_device);
}

int step_probe(Job *job) {
    Gpu gpu = {0};
    int r = gpu_find(job, &gpu);

    job->result.arch = gpu.arch;
    job->result.driver = gpu.driver;
    return r;
}
