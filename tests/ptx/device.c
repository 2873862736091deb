#include "tests/ptx/device.h"

/* Leaves room in a segment for a miss on either side. */
#define ALLOCATION_MAX (512 * MIB)
#define MARGIN (256 * MIB)

Arena arena_or_abort(void) {
    return (Arena){.exhausted = abort};
}

void *resize_or_abort(void *data, size_t size) {
    void *resized = realloc(data, MAX(size, 1));

    if (!resized)
        abort();
    return resized;
}

PtxDevice *ptx_device_new(uint64_t seed) {
    PtxDevice *device = resize_or_abort(NULL, sizeof *device);

    *device = (PtxDevice){.arena = arena_or_abort(), .noise = seed};
    return device;
}

void ptx_device_free(PtxDevice *device) {
    array_foreach (allocation, &device->allocations)
        ptx_release(device, allocation->address);
    buffer_deinit(&device->printed);
    buffer_deinit(&device->error);
    arena_deinit(&device->arena);
    free(device);
}

void device_fail(PtxDevice *device, PtxStatus status, const char *format, va_list arguments) {
    buffer_vprintf(&device->error, format, arguments);
    device->status = status;
    longjmp(device->escape, 1);
}

const char *ptx_error(const PtxDevice *device) {
    return buffer_string(&device->error);
}

uint64_t ptx_instruction_count(const PtxDevice *device) {
    return device->instruction_count;
}

const char *ptx_printed(const PtxDevice *device, size_t *size) {
    *size = device->printed.size;
    return buffer_string(&device->printed);
}

void device_fill_with_noise(PtxDevice *device, void *data, size_t size) {
    uint8_t *at = data;
    uint64_t word;

    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        word = device_noise(device);
        memcpy(at, &word, sizeof word);
    }
    while (size--)
        *at++ = device_noise(device);
}

Allocation *device_map(PtxDevice *device, uint8_t *data, size_t size, size_t alignment) {
    uint64_t segment = GLOBAL_START + (device->allocations.count << SEGMENT_SHIFT);
    Allocation *allocation = array_push(&device->arena, &device->allocations);

    *allocation = (Allocation){data, segment + place_after(MARGIN, alignment), size, size};
    return allocation;
}

uint64_t ptx_allocate(PtxDevice *device, size_t size) {
    if (size > ALLOCATION_MAX)
        return 0;

    uint8_t *data = resize_or_abort(NULL, size);
    device_fill_with_noise(device, data, size);
    return device_map(device, data, size, 256)->address;
}

bool ptx_release(PtxDevice *device, uint64_t address) {
    Allocation *allocation = device_allocation(device, address);

    if (!allocation || !allocation->data || allocation->address != address)
        return false;
    if (!allocation->borrowed)
        free(allocation->data);
    allocation->data = NULL;
    return true;
}

void *ptx_memory(PtxDevice *device, uint64_t address, size_t size) {
    const Allocation *allocation = device_allocation(device, address);

    return allocation ? allocation_bytes(allocation, allocation->size, address, size) : NULL;
}
