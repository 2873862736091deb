/* The functions that the driver gives every module. */

#include "tests/ptx/thread.h"

#define HEAP_SIZE (8 * MIB)
#define PRINTED_MAX (64 * MIB)
#define FIELD_MAX 4096

/* The buffer of vprintf's arguments, each aligned to its size. */
typedef struct Arguments {
    uint64_t address;
    unsigned count;
} Arguments;

static const char *read_string(Thread *thread, uint64_t address) {
    const uint8_t *start = thread_memory(thread, SPACE_GENERIC, address, 1, ACCESS_READ);

    while (*thread_memory(thread, SPACE_GENERIC, address, 1, ACCESS_READ))
        address++;
    return (const char *)start;
}

static uint64_t next_argument(Thread *thread, Arguments *arguments, size_t size) {
    uint64_t value = 0, address = roundup(arguments->address, size);

    memcpy(&value, thread_memory(thread, SPACE_GENERIC, address, size, ACCESS_READ), size);
    arguments->address = address + size;
    arguments->count++;
    return value;
}

/* A width or a precision. */
static int read_field(Thread *thread, const char **format, Arguments *arguments) {
    long value = **format == '*' ? ((*format)++, (int)next_argument(thread, arguments, 4))
                                 : strtol(*format, (char **)format, 10);

    return MAX(MIN(value, FIELD_MAX), -FIELD_MAX);
}

/* Prints the conversion after a %, and returns its end. The driver too uses the host's printf. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static const char *print_conversion(Thread *thread, const char *at, Arguments *arguments) {
    Buffer *out = &thread->grid->device->printed;
    const char *flags = at;
    int flag_count = strspn(at, "-+ #0");

    at += flag_count;

    int width = read_field(thread, &at, arguments);
    int precision = *at == '.' ? (at++, read_field(thread, &at, arguments)) : -1;
    int length = strspn(at, "hlzjt");
    char kind = at[length];
    bool wide = length && *at != 'h';
    const char *format = arena_printf(&thread->grid->arena, "%%%.*s*.*%.*s%c", flag_count, flags,
                                      kind && strchr("diouxX", kind) ? length : 0, at, kind);

    if (!kind || length > 2 || !strchr("diouxXcpsaAeEfFgG", kind))
        fault(thread, PTX_BAD_CALL, "vprintf has no conversion %%%.*s", length + 1, at);
    if (kind == 's') {
        uint64_t address = next_argument(thread, arguments, 8);

        buffer_printf(out, format, width, precision,
                      address ? read_string(thread, address) : "(null)");
    } else if (strchr("aAeEfFgG", kind)) {
        buffer_printf(out, format, width, precision,
                      float_decode(TYPE_F64, next_argument(thread, arguments, 8)));
    } else if (kind == 'p' || (wide && kind != 'c')) {
        buffer_printf(out, format, width, precision, next_argument(thread, arguments, 8));
    } else {
        buffer_printf(out, format, width, precision, (int)next_argument(thread, arguments, 4));
    }
    return at + length + 1;
}

static uint64_t call_vprintf(Thread *thread, const uint64_t *given) {
    Buffer *out = &thread->grid->device->printed;
    Arguments arguments = {given[1]};

    if (!given[0])
        return -1;
    if (out->size > PRINTED_MAX)
        fault(thread, PTX_OUT_OF_STEPS, "still printing after %zu bytes", out->size);
    for (const char *at = read_string(thread, given[0]); *at;) {
        if (at[0] == '%' && at[1] != '%') {
            at = print_conversion(thread, at + 1, &arguments);
        } else {
            buffer_add_byte(out, *at);
            at += *at == '%' ? 2 : 1;
        }
    }
    return arguments.count;
}

static uint64_t call_malloc(Thread *thread, const uint64_t *arguments) {
    PtxDevice *device = thread->grid->device;
    size_t size = arguments[0];

    if (size > HEAP_SIZE - device->heap_used)
        return 0;

    Allocation *allocation = device_map(device, resize_or_abort(NULL, size), size, 16);
    device_fill_with_noise(device, allocation->data, size);
    device->heap_used += size;
    allocation->on_heap = true;
    return allocation->address;
}

static uint64_t call_free(Thread *thread, const uint64_t *arguments) {
    PtxDevice *device = thread->grid->device;
    const Allocation *allocation = device_allocation(device, arguments[0]);

    if (!arguments[0])
        return 0;
    if (!allocation || !allocation->on_heap || !ptx_release(device, arguments[0]))
        fault(thread, PTX_BAD_ADDRESS, "%#llx is not from malloc, or is free already",
              (unsigned long long)arguments[0]);
    device->heap_used -= allocation->size;
    return 0;
}

static uint64_t call_assertfail(Thread *thread, const uint64_t *arguments) {
    fault(thread, PTX_ASSERTION, "%s:%u: assertion `%s` failed", read_string(thread, arguments[1]),
          (unsigned)arguments[2], read_string(thread, arguments[0]));
}

PtxFunction *builtin_new(PtxProgram *program, const char *name) {
    /* A digit is the size of a result or a parameter. */
    static const struct {
        const char *name, *results, *parameters;
        Builtin *call;
    } builtins[] = {
        {"vprintf", "4", "88", call_vprintf},
        {"malloc", "8", "8", call_malloc},
        {"free", "", "8", call_free},
        {"__assertfail", "", "88488", call_assertfail},
    };

    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
        if (!streq(builtins[i].name, name))
            continue;

        PtxFunction *function = arena_new(&program->arena, PtxFunction, 1);
        *function = (PtxFunction){name, program, .builtin = builtins[i].call};
        for (uint32_t at = 0; builtins[i].results[at]; at++)
            *array_push(&program->arena, &function->results) =
                (Place){true, at, builtins[i].results[at] - '0'};
        for (uint32_t at = 0; builtins[i].parameters[at]; at++)
            *array_push(&program->arena, &function->parameters) =
                (Place){true, at, builtins[i].parameters[at] - '0'};
        return function;
    }
    return NULL;
}
