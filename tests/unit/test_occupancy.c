/* Our occupancy against the toolkit's own calculator. */

#include "tests/unit/unit.h"

#include <cuda_occupancy.h>

#include "daemon/worker/formats/occupancy.h"

/* What the calculator takes from a device. test_kernel_report.py checks the threads with ptxas. */
static const struct {
    int arch, threads;
} devices[] = {
    {70, 2048},  {72, 2048},  {75, 1024},  {80, 2048},  {86, 1536},
    {87, 1536},  {88, 1536},  {89, 1536},  {90, 2048},  {100, 2048},
    {101, 1536}, {103, 2048}, {110, 1536}, {120, 1536}, {121, 1536},
};

static cudaOccDeviceProp describe(int arch, int threads) {
    cudaOccDeviceProp device = {
        .computeMajor = arch / 10,
        .computeMinor = arch % 10,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = threads,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .warpSize = 32,
        .sharedMemPerBlock = 48 * KIB,
        .numSms = 1,
        .reservedSharedMemPerBlock = arch >= 80 ? KIB : 0,
    };

    /* The largest carve-out that the calculator knows. */
    for (size_t size = 1; cudaOccAlignUpShmemSizeVoltaPlus(&size, &device) == CUDA_OCC_SUCCESS;)
        device.sharedMemPerMultiprocessor = size++;
    return device;
}

static int blocks_allowed_by(const char *limit, const cudaOccResult *result) {
    static const char *const names[] = {"warps", "blocks", "registers", "shared", "barriers", NULL};
    const int blocks[] = {result->blockLimitWarps, result->blockLimitBlocks, result->blockLimitRegs,
                          result->blockLimitSharedMem, result->blockLimitBarriers};
    int index = name_index(names, limit);

    return index < 0 ? -1 : blocks[index];
}

static void compare(const cudaOccDeviceProp *device, Kernel kernel) {
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = 1024,
                                      .numRegs = (int)kernel.registers,
                                      .sharedSizeBytes = kernel.shared,
                                      .numBlockBarriers = (int)kernel.barriers};
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result = {0};

    occupancy_calculate(&kernel, (unsigned)(device->computeMajor * 10 + device->computeMinor));
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, device, &function, &state,
                                                             (int)kernel.block_size, 0),
                     CUDA_OCC_SUCCESS);
    assert_int_equal(kernel.warps,
                     result.activeBlocksPerMultiprocessor * howmany(kernel.block_size, 32));
    assert_int_equal(kernel.max_warps, device->maxThreadsPerMultiprocessor / 32);
    assert_int_equal(blocks_allowed_by(kernel.limited_by, &result),
                     result.activeBlocksPerMultiprocessor);
}

static void agrees_with_the_calculator(void **state) {
    unsigned short seed[3] = {1, 2, 3};

    (void)state;
    for (size_t d = 0; d < ARRAY_SIZE(devices); d++) {
        cudaOccDeviceProp device = describe(devices[d].arch, devices[d].threads);

        for (int i = 0; i < 20000; i++) {
            Kernel kernel = {0};

            kernel.registers = (uint64_t)nrand48(seed) % (i % 2 ? 256 : 48);
            kernel.shared = (uint64_t)nrand48(seed) % (i % 3 ? 1 + 48 * KIB : 1);
            kernel.barriers = (uint64_t)nrand48(seed) % (i % 5 ? 2 : 17);
            kernel.block_size = (uint64_t)nrand48(seed) % (i % 7 < 4 ? 1025 : 129);
            compare(&device, kernel);
        }
    }
}

static void an_unknown_architecture_has_none(void **state) {
    Kernel kernel = {.registers = 32};

    (void)state;
    occupancy_calculate(&kernel, 990);
    assert_null(kernel.limited_by);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_calculator),
        cmocka_unit_test(an_unknown_architecture_has_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
