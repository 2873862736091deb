#include "daemon/worker/formats/cubin.h"

#include <gelf.h>

#define STO_CUDA_ENTRY 0x10
/* From this version of the ABI on, the architecture is in the second byte of the flags. */
#define ABI_WITH_WIDE_FLAGS 8
/* An attribute is a format, an id and two bytes: its value, or in this format the value's size. */
#define ATTRIBUTE_FORMAT_SIZED 4

DEFINE_CLEANUP(Elf *, elf_end)

/* A copy, since libelf may have unpacked the table into memory of its own. */
static const char *string_at(Elf *elf, size_t table, size_t offset, Arena *arena) {
    const char *text = elf_strptr(elf, table, offset);

    return text ? arena_strdup(arena, text) : NULL;
}

static int read_symbols(Cubin *cubin, Elf *elf, Elf_Scn *table, Elf_Scn *high, Arena *arena) {
    Elf_Data *symbols = elf_getdata(table, NULL), *high_indexes = elf_getdata(high, NULL);
    size_t names = cubin->sections.items[elf_ndxscn(table)].header.sh_link;
    Elf32_Word index;
    Elf64_Sym raw;

    for (int i = 0; gelf_getsymshndx(symbols, high_indexes, i, &raw, &index); i++) {
        const char *name = string_at(elf, names, raw.st_name, arena);

        if (!name)
            return -EBADMSG;
        if (raw.st_shndx != SHN_XINDEX)
            index = raw.st_shndx < SHN_LORESERVE ? raw.st_shndx : SHN_UNDEF;
        *array_push(arena, &cubin->symbols) = (CubinSymbol){
            .name = name,
            .type = ELF64_ST_TYPE(raw.st_info),
            .binding = ELF64_ST_BIND(raw.st_info),
            .other = raw.st_other,
            .section = index ? cubin_section_at(cubin, index) : NULL,
            .offset = raw.st_value,
            .size = raw.st_size,
        };
    }
    return symbols ? 0 : -EBADMSG;
}

int elf_read(Cubin *cubin, Bytes image, Arena *arena) {
    elf_version(EV_CURRENT);

    _cleanup_(elf_endp) Elf *elf = elf_memory((char *)image.data, image.size);
    Elf64_Ehdr *file = &cubin->header;
    Elf_Scn *symbols = NULL, *high_indexes = NULL;
    size_t count, names, segments;

    *cubin = (Cubin){0};
    /* Of a table that is cut off, libelf gives a part or nothing, and no error. */
    if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, file) ||
        elf_getshdrnum(elf, &count) < 0 || !count || elf_getshdrstrndx(elf, &names) < 0 ||
        elf_getphdrnum(elf, &segments) < 0 || segments != file->e_phnum)
        return -EBADMSG;

    cubin->arch =
        (uint8_t)(file->e_flags >> (file->e_ident[EI_ABIVERSION] < ABI_WITH_WIDE_FLAGS ? 0 : 8));
    for (size_t i = 0; i < count; i++) {
        CubinSection *section = array_push(arena, &cubin->sections);
        Elf_Scn *raw = elf_getscn(elf, i);
        /* Relocatable cubins give their empty sections types of NVIDIA's own, not NOBITS. */
        const Elf_Data *data = elf_rawdata(raw, NULL);

        if (gelf_getshdr(raw, &section->header))
            section->name = string_at(elf, names, section->header.sh_name, arena);
        if (!section->name)
            return -EBADMSG;
        if (data && data->d_buf)
            section->data = BYTES(data->d_buf, data->d_size);
        symbols = section->header.sh_type == SHT_SYMTAB ? raw : symbols;
        high_indexes = section->header.sh_type == SHT_SYMTAB_SHNDX ? raw : high_indexes;
    }
    return symbols ? read_symbols(cubin, elf, symbols, high_indexes, arena) : 0;
}

int cubin_read(Cubin *cubin, Bytes image, Arena *arena) {
    int r = elf_read(cubin, image, arena);

    return r < 0 || cubin->header.e_machine != EM_CUDA ? -EBADMSG : 0;
}

const CubinSection *cubin_section(const Cubin *cubin, const char *prefix, const char *suffix) {
    array_foreach (section, &cubin->sections) {
        const char *rest = startswith(section->name, prefix);

        if (rest && streq(rest, suffix))
            return section;
    }
    return NULL;
}

const CubinSection *cubin_section_at(const Cubin *cubin, size_t index) {
    return index < cubin->sections.count ? &cubin->sections.items[index] : NULL;
}

const char *cubin_arch_name(const Cubin *cubin, Arena *arena) {
    /* This note has the options that made the cubin. */
    const CubinSection *note = cubin_section(cubin, ".note.nv.tkinfo", "");

    for (const char *suffix = "af"; note && *suffix; suffix++) {
        const char *name = arena_printf(arena, "sm_%u%c", cubin->arch, *suffix);

        if (bytes_contain(note->data, name))
            return name;
    }
    return arena_printf(arena, "sm_%u", cubin->arch);
}

bool cubin_symbol_is_kernel(const CubinSymbol *symbol) {
    return symbol->type == STT_FUNC && symbol->section && (symbol->other & STO_CUDA_ENTRY);
}

bool cubin_next_attribute(Reader *info, CubinAttribute *attribute) {
    uint8_t format = reader_u8(info);

    attribute->id = reader_u8(info);
    size_t size = format == ATTRIBUTE_FORMAT_SIZED ? reader_u16(info) : 2;
    attribute->value = (Reader){.rest = reader_bytes(info, size)};
    return !info->failed;
}

size_t cubin_attribute_symbols(const CubinAttribute *attribute) {
    size_t words = attribute->value.rest.size / sizeof(uint32_t);

    switch (attribute->id) {
    case ATTRIBUTE_EXTERNS:
        return words;
    case ATTRIBUTE_PARAMETER_BANK:
    case ATTRIBUTE_FRAME_SIZE:
    case ATTRIBUTE_MIN_STACK_SIZE:
    case ATTRIBUTE_MAX_STACK_SIZE:
    case ATTRIBUTE_REGISTER_COUNT:
        return MIN(words, 1);
    default:
        return 0;
    }
}
