/* The writer's formatter. It is called for every instruction, and knows LLVM's objects. */

#include "daemon/worker/ir/write/writer.h"

static void put_decimal(Buffer *out, uint64_t magnitude, bool negative) {
    char digits[sizeof "-18446744073709551615"], *end = digits + sizeof digits, *start = end;

    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--start = '-';
    while (start < end)
        buffer_add_byte(out, (uint8_t)*start++);
}

static void put_quoted(Buffer *out, Bytes text) {
    buffer_add_string(out, "\"");
    for (const uint8_t *at = text.data; at < text.data + text.size; at++) {
        char escape[sizeof "\\FF"] = "\\";

        if (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\') {
            buffer_add_byte(out, *at);
        } else {
            bytes_to_hex(BYTES(at, 1), escape + 1);
            buffer_add_string(out, escape);
        }
    }
    buffer_add_string(out, "\"");
}

static void put_directive(Writer *w, char letter, va_list *arguments) {
    const TypedPointer *address;
    LLVMValueRef value;
    int64_t number;

    switch (letter) {
    case 's':
        return buffer_add_string(w->out, va_arg(*arguments, const char *));
    case 'u':
        return put_decimal(w->out, va_arg(*arguments, unsigned), false);
    case 'i':
        number = va_arg(*arguments, int64_t);
        return put_decimal(w->out, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0);
    case 'q':
        return put_quoted(w->out, va_arg(*arguments, Bytes));
    case 'T':
        return buffer_add_string(w->out, written_type(w, va_arg(*arguments, LLVMTypeRef)));
    case 'O':
        value = va_arg(*arguments, LLVMValueRef);
        return put(w, "$T $V", LLVMTypeOf(value), value);
    case 'V':
        return put_value(w, va_arg(*arguments, LLVMValueRef));
    case 'A':
        address = va_arg(*arguments, const TypedPointer *);
        buffer_add_string(w->out, address_type(w, address));
        return put_bare_address(w, address);
    case 'B':
        return put(w, "%b$N", va_arg(*arguments, LLVMBasicBlockRef));
    case 'N':
        return put_decimal(w->out, map_get(&w->locals, va_arg(*arguments, void *)).number, false);
    case 'M':
        return put_metadata(w, va_arg(*arguments, LLVMMetadataRef));
    default:
        abort();
    }
}

static void put_list(Writer *w, const char *format, va_list *arguments) {
    for (; *format; format++)
        if (*format == '$')
            put_directive(w, *++format, arguments);
        else
            buffer_add_byte(w->out, (uint8_t)*format);
}

void put(Writer *w, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    put_list(w, format, &arguments);
    va_end(arguments);
}

const char *text_of(Writer *w, const char *format, ...) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    Buffer *section = TAKE(w->out, &text);
    va_list arguments;

    va_start(arguments, format);
    put_list(w, format, &arguments);
    va_end(arguments);
    w->out = section;
    w->types.failed |= text.failed;
    return arena_copy(&w->arena, buffer_bytes(&text));
}

void refuse(Writer *w, const char *format, ...) {
    va_list arguments;

    if (w->source->refusal)
        return;
    va_start(arguments, format);
    w->source->refusal = arena_vprintf(w->unit->arena, format, arguments);
    va_end(arguments);
    w->source->culprit = w->place;
}
