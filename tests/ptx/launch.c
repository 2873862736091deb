/*
 * Runs a grid. A few blocks are resident at a time, and their threads take turns of random length,
 * so nothing is in step that the program does not synchronise.
 */

#include "tests/ptx/thread.h"

#define RESIDENT_BLOCKS 4
#define BLOCK_SIZE_MAX 1024
#define COOPERATIVE_THREADS_MAX (1 << 16)
#define DYNAMIC_SHARED_MAX (227 * KIB)
#define TURN_MAX 128
#define LONE_TURN (1 << 16)

void fault(Thread *thread, PtxStatus status, const char *format, ...) {
    PtxDevice *device = thread->grid->device;
    const uint32_t *id = thread->id, *block = thread->block->id;
    va_list arguments;

    buffer_printf(&device->error, "%s, line %u, %s, thread (%u,%u,%u) of block (%u,%u,%u): ",
                  thread->frames.items[thread->frames.count - 1].function->name, thread->at->line,
                  thread->at->text, id[0], id[1], id[2], block[0], block[1], block[2]);
    va_start(arguments, format);
    device_fail(device, status, format, arguments);
}

_printf_(2, 3) _Noreturn static void reject(Grid *grid, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    device_fail(grid->device, PTX_BAD_LAUNCH, format, arguments);
}

static void measure(Grid *grid) {
    const PtxLaunch *launch = grid->launch;
    const PtxFunction *kernel = grid->kernel;
    uint32_t limit = MIN(kernel->thread_limit ?: BLOCK_SIZE_MAX, BLOCK_SIZE_MAX);
    double block_size = (double)launch->block[0] * launch->block[1] * launch->block[2];

    if (block_size < 1 || block_size > limit)
        reject(grid, "%s takes blocks of 1 to %u threads", kernel->name, limit);
    if (kernel->required_block[0] &&
        memcmp(kernel->required_block, launch->block, sizeof launch->block) != 0)
        reject(grid, "%s requires another shape of block", kernel->name);
    if (launch->shared_size > DYNAMIC_SHARED_MAX)
        reject(grid, "too much shared memory");
    grid->block_size = block_size;
    grid->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    if (!grid->block_count ||
        (launch->cooperative && grid->block_count > COOPERATIVE_THREADS_MAX / grid->block_size))
        reject(grid, "the grid is empty or too large");
}

static void split_index(uint64_t index, const uint32_t sizes[3], uint32_t id[3]) {
    for (int i = 0; i < 3; index /= sizes[i++])
        id[i] = index % sizes[i];
}

static void add_block(Grid *grid) {
    const PtxProgram *program = grid->kernel->program;
    Block *block = array_push(&grid->arena, &grid->resident);
    size_t size = program->dynamic_shared_start + grid->launch->shared_size;

    block->threads = arena_new(&grid->arena, Thread, grid->block_size);
    block->warps = arena_new(&grid->arena, Warp, howmany(grid->block_size, WARP_SIZE));
    block->shared =
        (Region){arena_alloc(&grid->arena, size), arena_alloc(&grid->arena, size), size};
    memcpy(block->shared.mapped, program->shared.mapped, program->shared.size);
    memset(block->shared.mapped + program->dynamic_shared_start, MAPPED_VARIABLE,
           grid->launch->shared_size);
}

static void set_up(Grid *grid) {
    const PtxFunction *kernel = grid->kernel;
    const PtxProgram *program = kernel->program;
    const Layout *layout = &kernel->kernel_parameters;

    measure(grid);
    grid->constants =
        (Region){program->constants, program->constant.mapped, program->constant.size};
    grid->parameters =
        (Region){arena_alloc(&grid->arena, layout->size + 1), layout->mapped, layout->size};
    device_fill_with_noise(grid->device, grid->parameters.data, layout->size);
    for (size_t i = 0; i < kernel->parameters.count; i++)
        memcpy(grid->parameters.data + kernel->parameters.items[i].at, grid->launch->arguments[i],
               kernel->parameters.items[i].size);
    while (grid->resident.count < grid->block_count &&
           (grid->resident.count < RESIDENT_BLOCKS || grid->launch->cooperative))
        add_block(grid);
}

/* The next block takes over the memory of one that has ended. */
static void start_block(Grid *grid, Block *block) {
    split_index(grid->blocks_started++, grid->launch->grid, block->id);
    block->live = grid->block_size;
    memset(block->barriers, 0, sizeof block->barriers);
    device_fill_with_noise(grid->device, block->shared.data, block->shared.size);
    for (uint32_t i = 0; i < grid->block_size; i++) {
        Thread *thread = &block->threads[i];

        thread->grid = grid;
        thread->block = block;
        thread->warp = &block->warps[i / WARP_SIZE];
        thread->index = i;
        thread->lane = i % WARP_SIZE;
        thread->state = THREAD_RUNNING;
        thread->stack.size = thread->slots.count = thread->frames.count = thread->copies.count = 0;
        thread->at = grid->kernel->code.items;
        if (!thread->lane)
            *thread->warp = (Warp){thread};
        thread->warp->live |= 1U << thread->lane;
        split_index(i, grid->launch->block, thread->id);
        thread_enter(thread, grid->kernel, NULL);
    }
}

static void take_turn(Grid *grid, Thread *thread) {
    PtxDevice *device = grid->device;
    bool alone = grid->block_size == 1 && grid->block_count == 1;
    uint64_t end =
        device->instruction_count + (alone ? LONE_TURN : 1 + device_noise(device) % TURN_MAX);

    end = MIN(end, grid->launch->step_limit);
    while (thread->state == THREAD_RUNNING && device->instruction_count < end) {
        const Instruction *in = thread->at = thread->next++;

        device->instruction_count++;
        if ((thread->r[in->guard] & 1) != in->guard_negated)
            in->run(thread, in);
    }
    if (thread->state == THREAD_RUNNING && end == grid->launch->step_limit)
        fault(thread, PTX_OUT_OF_STEPS, "still running after %llu instructions",
              (unsigned long long)end);
}

/* Gives each thread a turn. Blocks do not wait at barriers for each other, so none may stall. */
static void run_round(Grid *grid, Block *block) {
    bool moved = false;

    for (uint32_t i = 0; i < grid->block_size; i++) {
        if (block->threads[i].state == THREAD_RUNNING) {
            take_turn(grid, &block->threads[i]);
            moved = true;
        }
    }
    for (uint32_t i = 0; i < howmany(grid->block_size, WARP_SIZE); i++)
        moved |= warp_converge(&block->warps[i]);
    for (uint32_t i = 0; !moved && i < grid->block_size; i++)
        if (block->threads[i].state != THREAD_EXITED)
            fault(&block->threads[i], PTX_DEADLOCK, "waits for threads that will not come");
}

static PtxStatus run_grid(Grid *grid) {
    if (setjmp(grid->device->escape))
        return grid->device->status;
    set_up(grid);
    for (bool busy = true; TAKE(busy, false);) {
        array_foreach (block, &grid->resident) {
            if (!block->live && grid->blocks_started < grid->block_count)
                start_block(grid, block);
            if (block->live) {
                run_round(grid, block);
                busy = true;
            }
        }
    }
    return PTX_OK;
}

PtxStatus ptx_launch(const PtxFunction *kernel, const PtxLaunch *launch) {
    PtxDevice *device = kernel->program->device;
    Grid grid = {device, kernel, launch, arena_or_abort()};

    buffer_truncate(&device->error, 0);
    buffer_truncate(&device->printed, 0);
    device->clock += TAKE(device->instruction_count, 0);
    device->launch_count++;

    PtxStatus status = run_grid(&grid);
    array_foreach (block, &grid.resident) {
        for (Thread *thread = block->threads; thread < block->threads + grid.block_size; thread++) {
            free(thread->slots.items);
            free(thread->stack.data);
            free(thread->stack.mapped);
        }
    }
    arena_deinit(&grid.arena);
    return status;
}
