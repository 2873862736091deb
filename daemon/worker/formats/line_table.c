#include "daemon/worker/formats/line_table.h"

#include "daemon/worker/formats/cubin.h"
#include "daemon/worker/formats/ptx.h"

/* Only zero means "look", and only the low 32 bits are written. */
#define NO_TIME ", 4294967296, 0"
#define CONTINUES 0x80

static bool is_zero(Job *job, Bytes number) {
    const char *text = arena_copy(&job->arena, number);

    return !text[strspn(text, "0xXbBU")];
}

/* Of `.file 1 "name", time, size`: what follows the name, if it is no time. Else NULL. */
static const uint8_t *place_for_time(Job *job, Bytes directive) {
    for (int i = 0; i < 3; i++)
        ptx_next_token(&directive);

    const uint8_t *after_name = directive.data;

    ptx_next_token(&directive);
    return after_name[-1] == '"' && is_zero(job, ptx_next_token(&directive)) ? after_name : NULL;
}

Bytes ptx_with_file_times(Job *job, Bytes ptx) {
    const uint8_t *copied = ptx.data;
    PtxStatement statement;
    Buffer out = {0};

    if (!bytes_contain(ptx, ".file"))
        return ptx;
    for (Bytes rest = ptx; ptx_next_statement(&rest, &statement);) {
        const uint8_t *place =
            statement.kind == PTX_FILE ? place_for_time(job, statement.text) : NULL;

        if (!place)
            continue;
        buffer_add(&out, BYTES(copied, (size_t)(place - copied)));
        buffer_add_string(&out, NO_TIME);
        copied = rest.data;
    }
    buffer_add(&out, BYTES(copied, (size_t)(ptx.data + ptx.size - copied)));
    return job_take_buffer(job, &out);
}

/* False for the empty string that ends a list. */
static bool skip_string(Reader *header) {
    size_t length = 0;

    while (reader_u8(header))
        length++;
    return length > 0;
}

/* A LEB128 number. Zero can take as many bytes, so nothing moves. */
static void pass_number(Reader *header, bool zeroing) {
    for (bool more = true; more && header->rest.size;) {
        uint8_t *byte = (uint8_t *)reader_bytes(header, 1).data;

        more = *byte & CONTINUES;
        *byte &= zeroing ? CONTINUES : UINT8_MAX;
    }
}

/* The header of DWARF 2's line table, which is what ptxas writes. */
static void forget_in_unit(Reader unit) {
    if (reader_u16(&unit) != 2)
        return;

    Reader header = {.rest = reader_bytes(&unit, reader_u32(&unit))};

    reader_bytes(&header, 4);                       /* how the table's program counts */
    reader_bytes(&header, reader_u8(&header) - 1U); /* the lengths of its opcodes */
    while (skip_string(&header)) {                  /* folders */
    }
    while (skip_string(&header)) {
        pass_number(&header, false); /* the file's folder */
        pass_number(&header, true);
        pass_number(&header, true);
    }
}

void cubin_forget_file_times(Job *job, Bytes image) {
    bool needed = false;
    Cubin cubin;

    array_foreach (input, &job->spec.inputs)
        needed |= input->kind != INPUT_PTX && input->kind != INPUT_CUBIN;
    if (!needed || cubin_read(&cubin, image, &job->arena) < 0)
        return;
    array_foreach (section, &cubin.sections)
        if (matches("*.debug_line", section->name))
            for (Reader units = {.rest = section->data}; units.rest.size && !units.failed;)
                forget_in_unit((Reader){.rest = reader_bytes(&units, reader_u32(&units))});
}
