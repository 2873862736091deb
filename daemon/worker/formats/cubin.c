#include "daemon/worker/formats/cubin.h"

#include <elf.h>

#define STO_CUDA_ENTRY 0x10
/* From this version of the ABI on, the architecture is in the second byte of the flags. */
#define ABI_WITH_WIDE_FLAGS 8
/* An attribute is a format, an id and two bytes: its value, or in this format the value's size. */
#define ATTRIBUTE_FORMAT_SIZED 4

static bool slice(Bytes whole, uint64_t offset, uint64_t size, Bytes *part) {
    if (offset > whole.size || size > whole.size - offset)
        return false;
    *part = BYTES(whole.data + offset, size);
    return true;
}

/* Copies, because the image may lie at any address. */
static bool read_at(Bytes whole, uint64_t offset, void *value, size_t size) {
    Bytes part;

    if (!slice(whole, offset, size, &part))
        return false;
    memcpy(value, part.data, size);
    return true;
}

static const char *string_at(Bytes table, uint64_t offset) {
    if (offset >= table.size || !memchr(table.data + offset, 0, table.size - offset))
        return NULL;
    return (const char *)table.data + offset;
}

/* `high_indexes` has the sections' numbers that do not fit in a symbol. */
static int read_symbols(Cubin *elf, Bytes table, Bytes names, Bytes high_indexes, Arena *arena) {
    Elf64_Sym raw;

    for (size_t i = 0; read_at(table, i * sizeof raw, &raw, sizeof raw); i++) {
        uint32_t index = raw.st_shndx < SHN_LORESERVE ? raw.st_shndx : SHN_UNDEF;
        const char *name = string_at(names, raw.st_name);

        if (!name || (raw.st_shndx == SHN_XINDEX &&
                      !read_at(high_indexes, i * sizeof index, &index, sizeof index)))
            return -EBADMSG;
        *array_push(arena, &elf->symbols) = (CubinSymbol){
            .name = name,
            .type = ELF64_ST_TYPE(raw.st_info),
            .binding = ELF64_ST_BIND(raw.st_info),
            .other = raw.st_other,
            .section = index && index < elf->sections.count ? &elf->sections.items[index] : NULL,
            .offset = raw.st_value,
            .size = raw.st_size,
        };
    }
    return 0;
}

/* With very many sections, the first one's header holds the numbers that the file's cannot. */
static bool find_sections(Bytes image, const Elf64_Ehdr *file, Bytes *table, Bytes *names) {
    Elf64_Shdr raw;

    if (!read_at(image, file->e_shoff, &raw, sizeof raw))
        return false;

    uint32_t count = file->e_shnum ?: (uint32_t)raw.sh_size;
    uint32_t names_index = file->e_shstrndx == SHN_XINDEX ? raw.sh_link : file->e_shstrndx;
    return slice(image, file->e_shoff, count * sizeof raw, table) &&
           read_at(*table, names_index * sizeof raw, &raw, sizeof raw) &&
           slice(image, raw.sh_offset, raw.sh_size, names);
}

int elf_read(Cubin *elf, Bytes image, Arena *arena) {
    Elf64_Ehdr file;
    Elf64_Shdr raw, symbols = {0};
    Bytes segments, table, names, high_indexes = {0};

    *elf = (Cubin){0};
    if (!read_at(image, 0, &file, sizeof file) || !bytes_start_with(image, ELFMAG) ||
        file.e_ident[EI_CLASS] != ELFCLASS64 ||
        !slice(image, file.e_phoff, file.e_phnum * sizeof(Elf64_Phdr), &segments) ||
        !find_sections(image, &file, &table, &names))
        return -EBADMSG;

    elf->type = file.e_type;
    elf->machine = file.e_machine;
    elf->arch =
        (uint8_t)(file.e_flags >> (file.e_ident[EI_ABIVERSION] < ABI_WITH_WIDE_FLAGS ? 0 : 8));
    for (size_t at = 0; read_at(table, at, &raw, sizeof raw); at += sizeof raw) {
        CubinSection *section = array_push(arena, &elf->sections);

        section->name = string_at(names, raw.sh_name);
        section->size = raw.sh_size;
        section->info = raw.sh_info;
        section->alignment = raw.sh_addralign;
        if (!section->name)
            return -EBADMSG;
        /* Relocatable cubins give their empty sections types of NVIDIA's own, not NOBITS. */
        if (raw.sh_type != SHT_NOBITS)
            slice(image, raw.sh_offset, raw.sh_size, &section->data);
        if (raw.sh_type == SHT_SYMTAB)
            symbols = raw;
        if (raw.sh_type == SHT_SYMTAB_SHNDX)
            high_indexes = section->data;
    }
    if (symbols.sh_link >= elf->sections.count ||
        !slice(image, symbols.sh_offset, symbols.sh_size, &table))
        return -EBADMSG;
    return read_symbols(elf, table, elf->sections.items[symbols.sh_link].data, high_indexes, arena);
}

int cubin_read(Cubin *cubin, Bytes image, Arena *arena) {
    return elf_read(cubin, image, arena) < 0 || cubin->machine != EM_CUDA ? -EBADMSG : 0;
}

const CubinSection *cubin_section(const Cubin *cubin, const char *prefix, const char *suffix) {
    array_foreach (section, &cubin->sections) {
        const char *rest = startswith(section->name, prefix);

        if (rest && streq(rest, suffix))
            return section;
    }
    return NULL;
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
