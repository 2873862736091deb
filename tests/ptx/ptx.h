#pragma once

/*
 * Runs PTX on the CPU, strictly: whatever the PTX ISA leaves undefined is a fault or noise, and
 * whatever is not understood is refused. docs/correctness.md says what that checks.
 *
 * A device is used by one thread at a time. After a failure, ptx_error() has the cause.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef struct PtxDevice PtxDevice;
typedef struct PtxProgram PtxProgram;
typedef struct PtxFunction PtxFunction;

/* tests/harness/executor.py names these in the same order. */
typedef enum PtxStatus {
    PTX_OK,
    PTX_REFUSED,
    PTX_BAD_LAUNCH,
    PTX_BAD_ADDRESS,
    PTX_MISALIGNED,
    PTX_BAD_CALL,
    PTX_BAD_INSTRUCTION,
    PTX_STACK_OVERFLOW,
    PTX_TRAP,
    PTX_ASSERTION,
    PTX_DEADLOCK,
    PTX_OUT_OF_STEPS,
} PtxStatus;

typedef struct PtxLaunch {
    uint32_t grid[3], block[3];
    uint32_t shared_size;
    bool cooperative; /* all blocks run at once */
    const void *const *arguments;
    uint64_t step_limit;
} PtxLaunch;

/* The seed decides the noise and the order in which threads run. */
PtxDevice *ptx_device_new(uint64_t seed);
void ptx_device_free(PtxDevice *device);
const char *ptx_error(const PtxDevice *device);

/* Global memory, full of noise. 0 if it is too large. */
uint64_t ptx_allocate(PtxDevice *device, size_t size);
bool ptx_release(PtxDevice *device, uint64_t address);
/* Where the host finds those bytes, or NULL if they are not all in one allocation. */
void *ptx_memory(PtxDevice *device, uint64_t address, size_t size);

/* Reads and links modules. With `fuse`, mul and add are fused where ptxas may do so. */
PtxProgram *ptx_load(PtxDevice *device, const char *const *modules, size_t count, bool fuse);
void ptx_unload(PtxProgram *program);
/* The address of a global or constant variable, for ptx_memory(), or 0. */
uint64_t ptx_variable(const PtxProgram *program, const char *name, size_t *size);
const PtxFunction *ptx_kernel(const PtxProgram *program, const char *name);
/* 0 past the last one. */
size_t ptx_parameter_size(const PtxFunction *kernel, size_t index);

PtxStatus ptx_launch(const PtxFunction *kernel, const PtxLaunch *launch);
/* Of the last launch, also if it failed. Instructions are summed over the threads. */
uint64_t ptx_instruction_count(const PtxDevice *device);
const char *ptx_printed(const PtxDevice *device, size_t *size);

#pragma GCC visibility pop
