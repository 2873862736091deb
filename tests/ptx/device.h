#pragma once

/*
 * The address spaces are laid out so that a mistake is a fault. Each has a range of its own, so an
 * address means nothing in another, nor as a generic one before cvta. Variables have gaps between
 * them, and no more alignment than they declare. Compilers widen loads within that alignment, so
 * a variable's padding up to it can be read, and is noise.
 */

#include <setjmp.h>

#include "protocol/base/arena.h"
#include "tests/ptx/instruction.h"
#include "tests/ptx/ptx.h"

/* Each allocation has a segment of the global space to itself. */
#define SEGMENT_SHIFT 30
#define GLOBAL_START 0x7f0000000000ULL
#define CODE_START 0x7e0000000000ULL
#define GAP 16
#define ALIGNMENT_MAX (64 * KIB)

typedef struct Allocation {
    uint8_t *data; /* NULL once released */
    uint64_t address;
    size_t size, readable;
    bool borrowed, on_heap;
} Allocation;

typedef enum Mapping { MAPPED_NOT, MAPPED_PADDING, MAPPED_VARIABLE } Mapping;

/* One of the small spaces. `mapped` has the Mapping of each byte. */
typedef struct Region {
    uint8_t *data, *mapped;
    size_t size;
} Region;

struct PtxDevice {
    Arena arena;
    ARRAY(Allocation) allocations;
    size_t heap_used;
    uint64_t noise, instruction_count, clock, launch_count;
    Buffer printed, error;
    PtxStatus status;
    jmp_buf escape;
};

static inline uint32_t space_start(Space space) {
    return space == SPACE_SHARED ? 0 : space << 26;
}

/* What cvta adds. */
static inline uint64_t space_window(Space space) {
    return space == SPACE_GLOBAL || !space ? 0 : (uint64_t)space << 40 | 0x80000000;
}

static inline Space space_of_generic(uint64_t address) {
    uint64_t space = address >> 40;

    return space >= SPACE_SHARED && space <= SPACE_LOCAL ? (Space)space : SPACE_GLOBAL;
}

/* The offset after a gap beyond `end` that has that alignment and no greater one. */
static inline size_t place_after(size_t end, size_t alignment) {
    return roundup(end + GAP, alignment) | alignment;
}

static inline uint64_t device_noise(PtxDevice *device) {
    uint64_t value = (device->noise += 0x9e3779b97f4a7c15);

    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

void device_fill_with_noise(PtxDevice *device, void *data, size_t size);
/* Leaves by `escape`. The message goes after what `error` holds. */
_printf_(3, 0) _Noreturn void device_fail(PtxDevice *device, PtxStatus status, const char *format,
                                          va_list arguments);

/* Takes `data` unless it is `borrowed`. The result is valid until the next allocation. */
Allocation *device_map(PtxDevice *device, uint8_t *data, size_t size, size_t alignment);

/* The allocation that an address is in or near, or NULL. */
static inline Allocation *device_allocation(PtxDevice *device, uint64_t address) {
    uint64_t index = (address - GLOBAL_START) >> SEGMENT_SHIFT;

    return index < device->allocations.count ? &device->allocations.items[index] : NULL;
}

/* The first `reach` bytes of an allocation hold those at the address, or the result is NULL. */
static inline uint8_t *allocation_bytes(const Allocation *allocation, size_t reach,
                                        uint64_t address, size_t size) {
    uint64_t at = address - allocation->address;

    return allocation->data && size <= reach && at <= reach - size ? allocation->data + at : NULL;
}

/* These abort when there is no memory. */
Arena arena_or_abort(void);
void *resize_or_abort(void *data, size_t size);
