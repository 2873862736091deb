#include "daemon/worker/formats/occupancy.h"

#define ASSUMED_BLOCK_SIZE 256
#define WARP_SIZE 32
/* A warp takes its registers, in whole units, from one of the four schedulers' files. */
#define SCHEDULERS 4
#define REGISTERS_PER_SCHEDULER 16384
#define REGISTER_UNIT 256
#define UNLIMITED UINT64_MAX

typedef struct Multiprocessor {
    unsigned arch, warps, blocks, shared_kib;
    unsigned barriers; /* 0: they limit nothing */
} Multiprocessor;

static const Multiprocessor multiprocessors[] = {
    {70, 64, 32, 96, 0},    {72, 64, 32, 96, 0},    {75, 32, 16, 64, 0},    {80, 64, 32, 164, 0},
    {86, 48, 16, 100, 0},   {87, 48, 16, 164, 0},   {88, 48, 16, 100, 0},   {89, 48, 24, 100, 0},
    {90, 64, 32, 228, 64},  {100, 64, 32, 228, 64}, {101, 48, 24, 228, 24}, {103, 64, 32, 228, 64},
    {110, 48, 24, 228, 24}, {120, 48, 24, 100, 24}, {121, 48, 24, 100, 24},
};

static uint64_t how_many_fit(uint64_t room, uint64_t size) {
    return room && size ? room / size : UNLIMITED;
}

static uint64_t blocks_by_registers(const Kernel *kernel, uint64_t warps_per_block) {
    uint64_t per_warp = roundup(kernel->registers * WARP_SIZE, REGISTER_UNIT);

    return per_warp ? REGISTERS_PER_SCHEDULER / per_warp * SCHEDULERS / warps_per_block : UNLIMITED;
}

/* From sm_80 on, the system takes a share of each block's. */
static uint64_t blocks_by_shared_memory(const Kernel *kernel, const Multiprocessor *sm) {
    uint64_t per_block =
        sm->arch >= 80 ? roundup(kernel->shared + KIB, 128) : roundup(kernel->shared, 256);

    return how_many_fit(sm->shared_kib * KIB, per_block);
}

static void calculate(Kernel *kernel, const Multiprocessor *sm) {
    uint64_t warps_per_block = howmany(kernel->block_size, WARP_SIZE), blocks = UNLIMITED;
    /* Of equal limits the first is named: easing a later one alone would gain nothing. */
    const struct {
        const char *name;
        uint64_t blocks;
    } limits[] = {
        {"warps", sm->warps / warps_per_block},
        {"blocks", sm->blocks},
        {"registers", blocks_by_registers(kernel, warps_per_block)},
        {"shared", blocks_by_shared_memory(kernel, sm)},
        {"barriers", how_many_fit(sm->barriers, kernel->barriers)},
    };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (limits[i].blocks < blocks) {
            blocks = limits[i].blocks;
            kernel->limited_by = limits[i].name;
        }
    kernel->warps = blocks * warps_per_block;
    kernel->max_warps = sm->warps;
    kernel->occupancy = (100 * kernel->warps + sm->warps / 2) / sm->warps;
}

void occupancy_calculate(Kernel *kernel, unsigned arch) {
    kernel->block_size = kernel->block_size ?: ASSUMED_BLOCK_SIZE;
    for (size_t i = 0; i < ARRAY_SIZE(multiprocessors); i++)
        if (multiprocessors[i].arch == arch)
            calculate(kernel, &multiprocessors[i]);
}
