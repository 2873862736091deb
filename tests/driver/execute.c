/*
 * The stand-in's modules, memory and launches, on the executor of tests/ptx/.
 *
 * That cannot run SASS. A cubin or a fatbin is only checked to fit the GPU, and what runs in its
 * place is the PTX that a test has recorded for it. A record is a file in the folder
 * libcuda.so.1.sources: the image's size in 8 bytes, the image, and modules that each end in NUL.
 */

#include <elf.h>
#include <glob.h>
#include <sys/mman.h>

#include "protocol/base/io.h"
#include "tests/driver/stand_in.h"

#define FATBIN_MAGIC 0xBA55ED50
#define MODULES_MAX 64
#define STEP_LIMIT 2000000000

typedef struct FatbinHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} FatbinHeader;

typedef struct FatbinEntry {
    enum __attribute__((packed)) { ENTRY_PTX = 1, ENTRY_CUBIN } kind;
    uint32_t header_size;
    uint64_t size;
    uint32_t other[3], arch;
} FatbinEntry;

struct CUmod_st {
    CUcontext context;
    PtxProgram *program; /* NULL for an image without a record */
};

static PtxDevice *device(void) {
    CUcontext context = current_context();

    REQUIRE(context && context->references > 0);
    if (!context->device)
        context->device = ptx_device_new(0);
    return context->device;
}

static CUresult fail(CUresult status) {
    CUcontext context = current_context();

    snprintf(context->cause, sizeof context->cause, "%s", ptx_error(context->device));
    return status;
}

static bool cubin_fits(unsigned arch, unsigned gpu) {
    return arch / 10 == gpu / 10 && arch <= gpu;
}

static bool fatbin_fits(const uint8_t *image, unsigned gpu) {
    FatbinHeader header;
    FatbinEntry entry;

    memcpy(&header, image, sizeof header);
    for (size_t at = 0; at < header.size; at += entry.header_size + entry.size) {
        memcpy(&entry, image + header.header_size + at, sizeof entry);
        REQUIRE(entry.header_size >= sizeof entry);
        if (entry.kind == ENTRY_PTX ? entry.arch <= gpu
                                    : entry.kind == ENTRY_CUBIN && cubin_fits(entry.arch, gpu))
            return true;
    }
    return false;
}

static bool image_fits(const uint8_t *image, unsigned gpu) {
    Elf64_Ehdr file;

    if (memcmp(image, ELFMAG, SELFMAG) != 0)
        return fatbin_fits(image, gpu);
    memcpy(&file, image, sizeof file);
    REQUIRE(file.e_type == ET_EXEC);
    return cubin_fits((uint8_t)(file.e_flags >> (file.e_ident[EI_ABIVERSION] < 8 ? 0 : 8)), gpu);
}

/* An image comes without its size, so no byte is read beyond the first difference. */
static bool is_image(Bytes recorded, const uint8_t *image) {
    size_t same = 0;

    while (same < recorded.size && recorded.data[same] == image[same])
        same++;
    return same == recorded.size;
}

/* Finds an image's modules, which lie in `record`. */
static size_t find_sources(const uint8_t *image, Buffer *record, const char **modules) {
    char pattern[4096];
    glob_t files = {0};
    size_t count = 0;

    path_beside_library(pattern, sizeof pattern, ".sources/*");
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc && !count; i++) {
        buffer_truncate(record, 0);
        REQUIRE(read_file(files.gl_pathv[i], SIZE_MAX, record) == 0);

        Reader reader = {buffer_bytes(record)};
        if (!is_image(reader_bytes(&reader, reader_u64(&reader)), image))
            continue;
        while (reader.rest.size) {
            REQUIRE(count < MODULES_MAX && !reader.failed);
            modules[count++] = (const char *)reader.rest.data;
            reader_bytes(&reader, strlen(modules[count - 1]) + 1);
        }
    }
    globfree(&files);
    return count;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    _cleanup_(buffer_deinit) Buffer record = {0};
    const char *modules[MODULES_MAX] = {image};
    PtxDevice *executor = device();
    CUcontext context = current_context();
    size_t count = 1;

    if (!module_fits_memory())
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (memcmp(image, ELFMAG, SELFMAG) == 0 || memcmp(image, &(uint32_t){FATBIN_MAGIC}, 4) == 0) {
        if (!image_fits(image, context->arch))
            return CUDA_ERROR_NO_BINARY_FOR_GPU;
        count = find_sources(image, &record, modules);
    }

    PtxProgram *program = count ? ptx_load(executor, modules, count, true) : NULL;
    if (count && !program)
        return fail(CUDA_ERROR_INVALID_PTX);
    *module = malloc(sizeof **module);
    REQUIRE(*module);
    **module = (struct CUmod_st){context, program};
    context->modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    REQUIRE(hmod->context == current_context() && hmod->context->modules > 0);
    hmod->context->modules--;
    if (hmod->program)
        ptx_unload(hmod->program);
    free(hmod);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    REQUIRE(hmod->program);
    *hfunc = (CUfunction)ptx_kernel(hmod->program, name);
    return *hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
    REQUIRE(hmod->program);
    *dptr = ptx_variable(hmod->program, name, bytes);
    return *dptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    *dptr = ptx_allocate(device(), bytesize);
    return *dptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void *memory(CUdeviceptr address, size_t size) {
    void *bytes = ptx_memory(device(), address, size);

    REQUIRE(bytes);
    return bytes;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    memcpy(memory(dstDevice, ByteCount), srcHost, ByteCount);
    return cuCtxSynchronize();
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    memcpy(dstHost, memory(srcDevice, ByteCount), ByteCount);
    return cuCtxSynchronize();
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N) {
    uint8_t *start = memory(dstDevice, N);
    size_t page = getpagesize(), head = MIN(-(uintptr_t)start % page, N);
    /* The tests clear much more than they use, and dropping whole pages is quick. */
    size_t dropped = uc ? 0 : (N - head) / page * page;

    memset(start, uc, head);
    REQUIRE(!dropped || madvise(start + head, dropped, MADV_DONTNEED) == 0);
    memset(start + head + dropped, uc, N - head - dropped);
    return cuCtxSynchronize();
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
    return CUDA_SUCCESS;
}

/* As on a GPU, a kernel's fault shows only in later calls. */
CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    static const CUresult faults[] = {
        [PTX_BAD_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_BAD_CALL] = CUDA_ERROR_INVALID_PC,
        [PTX_BAD_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
        [PTX_STACK_OVERFLOW] = CUDA_ERROR_HARDWARE_STACK_ERROR,
        [PTX_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_ASSERTION] = CUDA_ERROR_ASSERT,
        [PTX_DEADLOCK] = CUDA_ERROR_LAUNCH_TIMEOUT,
        [PTX_OUT_OF_STEPS] = CUDA_ERROR_LAUNCH_TIMEOUT,
    };
    PtxDevice *executor = device();
    CUcontext context = current_context();
    PtxLaunch launch = {
        .grid = {gridDimX, gridDimY, gridDimZ},
        .block = {blockDimX, blockDimY, blockDimZ},
        .shared_size = sharedMemBytes,
        .arguments = (const void **)kernelParams,
        .step_limit = STEP_LIMIT,
    };
    size_t size;

    REQUIRE(!hStream && !extra);
    if (context->fault)
        return context->fault;

    PtxStatus status = ptx_launch((const PtxFunction *)f, &launch);
    const char *printed = ptx_printed(executor, &size);
    fwrite(printed, 1, size, stdout);
    if (status == PTX_BAD_LAUNCH)
        return fail(CUDA_ERROR_INVALID_VALUE);
    context->fault = fail(faults[status]);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    REQUIRE(current_context());
    return current_context()->fault;
}

/* The executor's account of its last failure is the description of any error. */
CUresult cuGetErrorString(CUresult error, const char **pStr) {
    CUcontext context = current_context();

    *pStr = error == CUDA_ERROR_SYSTEM_NOT_READY ? "system not yet initialized"
            : context && context->cause[0]       ? context->cause
                                                 : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
