/*
 * ptxas writes DWARF 2. Each function has a sequence of its own, which starts by setting the
 * address. So a relocation against a kernel says where to read, and only up to the first row.
 */

#include "daemon/worker/formats/kernel_lines.h"

#include "protocol/ptx_path.h"

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE };
enum { END_SEQUENCE = 1 };

typedef struct LineProgram {
    Bytes whole;
    int8_t line_base;
    uint8_t line_range, first_special;
    Bytes operand_counts;
    Strings files;
} LineProgram;

typedef ARRAY(LineProgram) LinePrograms;

static uint64_t read_leb128(Reader *reader, bool is_signed) {
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 56;) {
        uint8_t byte = reader_u8(reader);

        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
    }
    reader->failed = true;
    return 0;
}

/* NULL for the empty one that ends a list. */
static const char *read_string(Reader *reader) {
    size_t length =
        reader->rest.size ? strnlen((const char *)reader->rest.data, reader->rest.size) : 0;
    const char *text = (const char *)reader_bytes(reader, length + 1).data;

    return length > 0 && !reader->failed ? text : NULL;
}

static void read_files(Reader *header, Strings *files, Arena *arena) {
    Strings folders = {0};

    for (const char *folder; (folder = read_string(header));)
        *array_push(arena, &folders) = folder;
    for (const char *name; (name = read_string(header));) {
        uint64_t folder = read_leb128(header, false) - 1;

        read_leb128(header, false); /* its time */
        read_leb128(header, false); /* its size */
        if (folder < folders.count && name[0] != '/')
            name = arena_printf(arena, "%s/%s", folders.items[folder], name);
        *array_push(arena, files) = ptx_path_unescape(bytes_of_string(name), arena);
    }
}

static bool read_header(LineProgram *program, Arena *arena) {
    Reader unit = {.rest = program->whole};

    if (reader_u16(&unit) != 2)
        return false;

    Reader header = {.rest = reader_bytes(&unit, reader_u32(&unit))};
    reader_bytes(&header, 2); /* an instruction's size, and whether a row is a statement */
    program->line_base = (int8_t)reader_u8(&header);
    program->line_range = reader_u8(&header);
    program->first_special = reader_u8(&header);
    program->operand_counts = reader_bytes(&header, program->first_special - 1U);
    read_files(&header, &program->files, arena);
    return !header.failed && program->line_range > 0;
}

static SourceLine first_row(const LineProgram *program, Reader code) {
    uint64_t file = 1, line = 1;

    for (uint8_t opcode; (opcode = reader_u8(&code)) != COPY && !code.failed;) {
        if (opcode >= program->first_special) {
            line += (uint64_t)(program->line_base +
                               (opcode - program->first_special) % program->line_range);
            break;
        }
        if (opcode == EXTENDED) {
            Reader extended = {.rest = reader_bytes(&code, read_leb128(&code, false))};

            code.failed |= reader_u8(&extended) == END_SEQUENCE;
        } else if (opcode == ADVANCE_LINE) {
            line += read_leb128(&code, true);
        } else if (opcode == SET_FILE) {
            file = read_leb128(&code, false);
        } else {
            for (unsigned i = 0; i < program->operand_counts.data[opcode - 1]; i++)
                read_leb128(&code, false);
        }
    }
    if (code.failed || file - 1 >= program->files.count || line - 1 >= UINT32_MAX)
        return (SourceLine){0};
    return (SourceLine){program->files.items[file - 1], line};
}

static SourceLine row_after(const LinePrograms *programs, const uint8_t *start) {
    array_foreach (program, programs) {
        const uint8_t *end = program->whole.data + program->whole.size;

        if (start > program->whole.data && start < end)
            return first_row(program, (Reader){.rest = BYTES(start, (size_t)(end - start))});
    }
    return (SourceLine){0};
}

static void read_table(const Cubin *cubin, const CubinSection *relocations, Bytes table,
                       SourceLine *lines, Arena *arena) {
    bool has_addends = relocations->header.sh_type == SHT_RELA;
    LinePrograms programs = {0};

    for (Reader units = {.rest = table}; units.rest.size && !units.failed;) {
        LineProgram program = {reader_bytes(&units, reader_u32(&units))};

        if (read_header(&program, arena))
            *array_push(arena, &programs) = program;
    }
    for (Reader list = {.rest = relocations->data}; list.rest.size && !list.failed;) {
        uint64_t after = reader_u64(&list) + sizeof(Elf64_Addr);
        uint64_t symbol = ELF64_R_SYM(reader_u64(&list));
        uint64_t addend = has_addends ? reader_u64(&list) : 0;

        if (symbol < cubin->symbols.count && addend == 0 && after < table.size)
            lines[symbol] = row_after(&programs, table.data + after);
    }
}

SourceLine *kernel_lines(const Cubin *cubin, Arena *arena) {
    static const char *const prefixes[] = {".rel", ".rela"};
    SourceLine *lines = arena_new(arena, SourceLine, cubin->symbols.count);
    const CubinSection *table = cubin_section(cubin, ".debug_line", "");

    for (size_t i = 0; table && i < ARRAY_SIZE(prefixes); i++) {
        const CubinSection *relocations = cubin_section(cubin, prefixes[i], table->name);

        if (relocations)
            read_table(cubin, relocations, table->data, lines, arena);
    }
    return lines;
}
