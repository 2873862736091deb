#include "client/cli/gpu.h"

#include <dlfcn.h>

#define DRIVER_LIBRARY "libcuda.so.1"

/* From the driver API's reference. */
enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
enum { ATTRIBUTE_CAPABILITY_MAJOR = 75, ATTRIBUTE_CAPABILITY_MINOR = 76 };

typedef struct Driver {
    int (*cuInit)(unsigned flags);
    int (*cuDriverGetVersion)(int *version);
    int (*cuGetErrorString)(int error, const char **text);
    int (*cuDeviceGetCount)(int *count);
    int (*cuDeviceGet)(int *device, int ordinal);
    int (*cuDeviceGetName)(char *name, int size, int device);
    int (*cuDeviceGetAttribute)(int *value, int attribute, int device);
    int (*cuDeviceGetUuid_v2)(uint8_t uuid[16], int device);
} Driver;

/* The library stays loaded: the driver has threads of its own. */
static bool driver_load(Driver *driver) {
    void *library = dlopen(DRIVER_LIBRARY, RTLD_NOW);

#define BIND(function) (driver->function = dlsym(library, #function))
    return library && BIND(cuInit) && BIND(cuDriverGetVersion) && BIND(cuGetErrorString) &&
           BIND(cuDeviceGetCount) && BIND(cuDeviceGet) && BIND(cuDeviceGetName) &&
           BIND(cuDeviceGetAttribute) && BIND(cuDeviceGetUuid_v2);
#undef BIND
}

static int add_gpu(const Driver *driver, int ordinal, Gpus *gpus, Arena *arena) {
    char name[256] = "", hex[33];
    int device = 0, major = 0, minor = 0;
    uint8_t uuid[16];

    int error = driver->cuDeviceGet(&device, ordinal)
             ?: driver->cuDeviceGetName(name, sizeof name - 1, device)
             ?: driver->cuDeviceGetAttribute(&major, ATTRIBUTE_CAPABILITY_MAJOR, device)
             ?: driver->cuDeviceGetAttribute(&minor, ATTRIBUTE_CAPABILITY_MINOR, device)
             ?: driver->cuDeviceGetUuid_v2(uuid, device);
    if (error)
        return error;

    /* The driver shows a process one MIG instance, and then no other GPU. */
    bool is_mig = startswith(getenv("CUDA_VISIBLE_DEVICES") ?: "", "MIG-");

    bytes_to_hex(BYTES(uuid, sizeof uuid), hex);
    *array_push(arena, gpus) = (Gpu){
        .name = arena_strdup(arena, name),
        .arch = arena_printf(arena, "sm_%d%d", major, minor),
        .uuid = arena_printf(arena, "%s-%.8s-%.4s-%.4s-%.4s-%s", is_mig ? "MIG" : "GPU", hex,
                             hex + 8, hex + 12, hex + 16, hex + 20),
    };
    return 0;
}

static const char *explain_error(const Driver *driver, int error, Arena *arena) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *text = NULL;

    if (error == CUDA_ERROR_STUB_LIBRARY)
        return DRIVER_LIBRARY " is the toolkit's stub, not the driver; take the stubs folder out "
                              "of LD_LIBRARY_PATH";
    if (error == CUDA_ERROR_NO_DEVICE && visible)
        return arena_printf(arena, "no GPU is visible; check CUDA_VISIBLE_DEVICES, which is \"%s\"",
                            visible);
    if (error == CUDA_ERROR_NO_DEVICE)
        return "the driver finds no GPU; check nvidia-smi, or name an architecture, as in -a sm_90";

    driver->cuGetErrorString(error, &text);
    return arena_printf(arena, "the GPU driver fails with error %d (%s); check nvidia-smi", error,
                        text ?: "unknown");
}

const char *gpus_find(Gpus *gpus, Arena *arena) {
    Driver driver;
    int count = 0;

    *gpus = (Gpus){0};
    if (!driver_load(&driver))
        return arena_printf(arena,
                            "no usable GPU driver (%s); install NVIDIA's driver, or name an "
                            "architecture, as in -a sm_90",
                            dlerror());

    int error = driver.cuInit(0) ?: driver.cuDeviceGetCount(&count);
    if (!error && count == 0)
        error = CUDA_ERROR_NO_DEVICE;
    for (int ordinal = 0; !error && ordinal < count; ordinal++)
        error = add_gpu(&driver, ordinal, gpus, arena);
    return error ? explain_error(&driver, error, arena) : NULL;
}

const Gpu *gpus_pick(const Gpus *gpus, const char *which) {
    const Gpu *found = NULL;

    if (!which[strspn(which, "0123456789")]) {
        unsigned long number = strtoul(which, NULL, 10);
        return number < gpus->count ? &gpus->items[number] : NULL;
    }

    array_foreach (gpu, gpus)
        if (strncasecmp(gpu->uuid, which, strlen(which)) == 0) {
            if (found)
                return NULL;
            found = gpu;
        }
    return found;
}

int gpu_driver_version(void) {
    Driver driver;
    int version = 0;

    return driver_load(&driver) && driver.cuDriverGetVersion(&version) == 0 ? version : 0;
}
