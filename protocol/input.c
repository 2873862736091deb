#include "protocol/input.h"

#include <ctype.h>
#include <elf.h>

const char *const input_kind_names[] = {
    "unknown", "ir", "ptx", "cubin", "ltoir", "fatbin", "object", "archive", "libdevice", NULL,
};

const Schema input_schema =
    SCHEMA(Input, FIELD(Input, name, STRING), FIELD(Input, kind, ENUM, .detail = input_kind_names),
           FIELD(Input, lazy, BOOL), FIELD(Input, arch, STRING));

/* PTX opens with .version, after any C comments. */
static bool is_ptx(Bytes text) {
    Reader reader = {.rest = bytes_without_bom(BYTES(text.data, MIN(text.size, MIB)))};

    while (reader.rest.size > 0) {
        if (isspace(reader.rest.data[0]))
            reader_bytes(&reader, 1);
        else if (bytes_start_with(reader.rest, "//"))
            reader_bytes(&reader, bytes_offset_past(reader.rest, 0, "\n"));
        else if (bytes_start_with(reader.rest, "/*"))
            reader_bytes(&reader, bytes_offset_past(reader.rest, 0, "*/"));
        else
            break;
    }
    return bytes_start_with(reader.rest, ".version");
}

static bool is_cubin(Bytes elf) {
    Reader reader = {.rest = elf};

    reader_bytes(&reader, offsetof(Elf64_Ehdr, e_machine));
    return reader_u16(&reader) == EM_CUDA;
}

InputKind input_kind_of(Bytes data) {
    if (data.size == 0)
        return INPUT_UNKNOWN;
    if (bytes_start_with(data, ELFMAG))
        return is_cubin(data) ? INPUT_CUBIN : INPUT_OBJECT;
    if (bytes_start_with(data, "!<arch>\n"))
        return INPUT_ARCHIVE;
    if (bytes_start_with(data, "\x50\xed\x55\xba"))
        return INPUT_FATBIN;
    if (bytes_start_with(data, "\xed\x43\x4e\x7f"))
        return INPUT_LTOIR;
    return is_ptx(data) ? INPUT_PTX : INPUT_IR;
}

int inputs_attach(Inputs *inputs, const BytesList *blobs) {
    if (inputs->count != blobs->count)
        return -EBADMSG;
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].data = blobs->items[i];
    return 0;
}

int inputs_blobs(const Inputs *inputs, BytesList *blobs, Arena *arena) {
    array_foreach (input, inputs) {
        Bytes *blob = array_push(arena, blobs);

        if (!blob)
            return -ENOMEM;
        *blob = input->data;
    }
    return 0;
}
