#include "daemon/worker/host/interface.h"

#include <ctype.h>
#include <elf.h>

#include "daemon/worker/formats/cubin.h"

enum { STT_CUDA_TEXTURE = 10, STT_CUDA_SURFACE = 12, STT_CUDA_OBJECT = 13 };
enum { STO_CUDA_MANAGED = 0x04 };
/* One for each parameter. The second form is for kernels with more than 4 KiB of them. */
enum { ATTRIBUTE_PARAMETER = 0x17, ATTRIBUTE_LARGE_PARAMETER = 0x45 };
enum { INPUT_INDEX_CUBIN = 1, INPUT_INDEX_SOURCES };

/* -1 for what the runtime has no name for: device functions, shared memory, parameters. */
static int kind_of(const CubinSymbol *symbol) {
    if (cubin_symbol_is_kernel(symbol))
        return SYMBOL_KERNEL;
    if (symbol->type == STT_CUDA_TEXTURE)
        return SYMBOL_TEXTURE;
    if (symbol->type == STT_CUDA_SURFACE)
        return SYMBOL_SURFACE;
    if (!symbol->section || (symbol->type != STT_OBJECT && symbol->type != STT_CUDA_OBJECT))
        return -1;
    if (startswith(symbol->section->name, ".nv.global"))
        return symbol->other & STO_CUDA_MANAGED ? SYMBOL_MANAGED : SYMBOL_DEVICE;
    return streq(symbol->section->name, ".nv.constant3") ? SYMBOL_CONSTANT : -1;
}

/* A name that had to change gets a fingerprint, so that a$b stays apart from a_b. */
static const char *identifier_for(Arena *arena, const char *name) {
    const char *plain = c_identifier(arena, name);

    if (streq(plain, name) && *name && !isdigit((unsigned char)*name))
        return name;
    return arena_printf(arena, "x%.8s_%s", c_fingerprint(arena, bytes_of_string(name)), plain);
}

static int read_parameters(DeviceSymbol *kernel, const Cubin *cubin, Arena *arena) {
    const CubinSection *section = cubin_section(cubin, ".nv.info.", kernel->name);
    CubinAttribute attribute;

    if (!section)
        return -EBADMSG;
    for (Reader info = {.rest = section->data}; cubin_next_attribute(&info, &attribute);) {
        if (attribute.id != ATTRIBUTE_PARAMETER && attribute.id != ATTRIBUTE_LARGE_PARAMETER)
            continue;
        reader_u32(&attribute.value);
        uint16_t ordinal = reader_u16(&attribute.value);
        reader_u16(&attribute.value); /* its offset */
        uint32_t packed = reader_u32(&attribute.value);

        if (attribute.value.failed || ordinal >= section->data.size)
            return -EBADMSG;
        while (kernel->parameters.count <= ordinal)
            array_push(arena, &kernel->parameters);
        kernel->parameters.items[ordinal].size =
            attribute.id == ATTRIBUTE_PARAMETER ? packed >> 18 : packed & 0xffff;
    }
    return 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const DeviceSymbol *)a)->name, ((const DeviceSymbol *)b)->name);
}

static int read_symbols(Interface *interface, Bytes image) {
    Arena *arena = &interface->job->arena;
    Cubin cubin;

    if (cubin_read(&cubin, image, arena) < 0)
        return -EBADMSG;
    array_foreach (found, &cubin.symbols) {
        int kind = kind_of(found);

        if (kind < 0)
            continue;
        DeviceSymbol *symbol = array_push(arena, &interface->symbols);
        *symbol = (DeviceSymbol){
            .kind = kind,
            .name = found->name,
            .identifier = identifier_for(arena, found->name),
            .weak = found->binding == STB_WEAK,
            .local = found->binding == STB_LOCAL,
            .value.size = found->size,
        };
        if (kind == SYMBOL_KERNEL && read_parameters(symbol, &cubin, arena) < 0)
            return -EBADMSG;
    }
    if (interface->symbols.count)
        qsort(interface->symbols.items, interface->symbols.count, sizeof(DeviceSymbol),
              compare_names);
    return 0;
}

DeviceSymbol *interface_find(const Interface *interface, const char *name) {
    if (!interface->symbols.count)
        return NULL;
    return bsearch(&(DeviceSymbol){.name = name}, interface->symbols.items,
                   interface->symbols.count, sizeof(DeviceSymbol), compare_names);
}

/* String literals, libdevice's tables and functions' static variables. */
static bool is_compiler_made(const char *name) {
    return strchr(name, '$') || startswith(name, "__") || startswith(name, "_ZZ");
}

/*
 * Being local does not settle it, since nvcc makes a whole program's variables local. But what a
 * source keeps to itself may be optimised away for another architecture of the fatbin.
 */
static bool is_for_host(const DeviceSymbol *symbol, bool has_sources) {
    if (symbol->kind != SYMBOL_DEVICE && symbol->kind != SYMBOL_CONSTANT)
        return true;
    if (symbol->local && (is_compiler_made(symbol->name) || (has_sources && !symbol->described)))
        return false;
    return !symbol->hidden;
}

static void complete_type(Interface *interface, Slot *slot) {
    if (!slot->type.base || !slot->size)
        slot->type = c_bytes(&interface->types, slot->size, 1);
}

static void complete_symbols(Interface *interface, bool has_sources) {
    size_t kept = 0;

    array_foreach (symbol, &interface->symbols) {
        if (!is_for_host(symbol, has_sources))
            continue;
        /* What a library such as cudadevrt brought may be in another object too. */
        symbol->weak |= has_sources && !symbol->described;
        array_foreach (parameter, &symbol->parameters)
            complete_type(interface, parameter);
        if (symbol->kind != SYMBOL_KERNEL && !symbol_is_reference(symbol))
            complete_type(interface, &symbol->value);
        interface->symbols.items[kept++] = *symbol;
    }
    interface->symbols.count = kept;
}

int interface_read(Interface *interface, Job *job) {
    const Inputs *inputs = &job->spec.inputs;
    bool has_sources = false;

    *interface = (Interface){.job = job, .types.arena = &job->arena};
    if (inputs->count < INPUT_INDEX_SOURCES)
        return job_fail(job, STATUS_INTERNAL, "a host object needs a fatbin and a cubin");
    if (read_symbols(interface, inputs->items[INPUT_INDEX_CUBIN].data) < 0)
        return job_fail(job, STATUS_INVALID_INPUT, "the cubin's symbols are damaged");

    for (size_t i = INPUT_INDEX_SOURCES; i < inputs->count; i++) {
        const Input *input = &inputs->items[i];
        int r = input->kind == INPUT_IR ? interface_add_ir(interface, input) : 0;

        if (r < 0)
            return r;
        if (input->kind == INPUT_PTX)
            interface_add_ptx(interface, input->data);
        has_sources |= input->kind == INPUT_IR || input->kind == INPUT_PTX;
    }
    complete_symbols(interface, has_sources);
    return 0;
}
