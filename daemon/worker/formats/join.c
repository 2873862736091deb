/*
 * The result is what ptxas makes of the whole module, but for the order of things. A kernel's own
 * sections are copied, those of the module are put end to end, and all that names a section or a
 * symbol is renumbered. Code is never changed. A section that is not listed here stops the join.
 */

#include "daemon/worker/formats/join.h"

#include "daemon/worker/formats/cubin.h"
#include "protocol/arch.h"

#define FIRST_ARCH_FOR_NVLINK 90
#define SHT_CUDA_INFO SHT_LOPROC
/* More would only fill the image with padding. */
#define MAX_ALIGNMENT (64 * KIB)
/* A frame entry of 64-bit DWARF is this mark, its length, then this again or its CIE's offset. */
#define FRAME_MARK_SIZE 4
#define FRAME_CIE UINT64_MAX

typedef enum SectionRule {
    RULE_REBUILD, /* written anew */
    RULE_FIRST,   /* the same in every part */
    RULE_APPEND,
    RULE_ONLY, /* code has offsets into it, so only one part may have it */
    RULE_OWN,  /* a kernel's */
} SectionRule;

/* In ptxas's order, on which the segments rely: code and constants, then what is writable. */
static const struct {
    const char *pattern;
    SectionRule rule;
} kinds[] = {
    {"", RULE_FIRST},
    {".@(shstrtab|strtab|symtab)", RULE_REBUILD},
    {".debug_frame", RULE_APPEND},
    {".note.nv.@(tkinfo|cuinfo|cuver)", RULE_FIRST},
    {".nv.info", RULE_APPEND},
    {".nv.info.*", RULE_OWN},
    {".nv.rel.action", RULE_FIRST},
    {".rel?(a).@(text|nv.constant2).*", RULE_OWN},
    {".rel?(a).@(debug_frame|nv.global.init|nv.constant3)", RULE_APPEND},
    {".nv.constant3", RULE_ONLY},
    {".nv.constant[02].*", RULE_OWN},
    {".text.*", RULE_OWN},
    {".nv.global.init", RULE_APPEND},
    {".nv.shared.*", RULE_OWN},
    {".nv.global", RULE_APPEND},
};

enum { SECTION_NAMES = 1, SYMBOL_NAMES, SYMBOL_TABLE };

/* Where a part's section went. */
typedef struct Placement {
    Elf64_Shdr header; /* its own */
    size_t kind;
    uint32_t index;
    uint64_t offset;
} Placement;

typedef struct CubinPart {
    Cubin cubin;
    Placement *sections;
    uint32_t *symbols; /* their new numbers */
} CubinPart;

typedef struct Section {
    const char *name;
    Elf64_Shdr header;
    Buffer data;
    uint32_t symbol; /* that stands for it, if any yet */
} Section;

typedef struct Joiner {
    Arena *arena;
    ARRAY(CubinPart) parts;
    ARRAY(Section) sections;
    Strings externs; /* the last symbols, such as vprintf */
    uint32_t symbol_count;
    bool failed;
} Joiner;

bool joins_without_nvlink(const char *arch) {
    Arch parsed;

    return arch && arch_parse(&parsed, arch) >= 0 && parsed.number < FIRST_ARCH_FOR_NVLINK;
}

static bool read_part(Arena *arena, Bytes image, CubinPart *part) {
    const Elf64_Ehdr *file = &part->cubin.header;

    if (cubin_read(&part->cubin, image, arena) < 0 || file->e_type != ET_EXEC)
        return false;
    part->sections = arena_new(arena, Placement, part->cubin.sections.count);
    part->symbols = arena_new(arena, uint32_t, part->cubin.symbols.count);
    for (size_t i = 0; i < part->cubin.sections.count; i++) {
        Placement *place = &part->sections[i];

        place->header = part->cubin.sections.items[i].header;
        while (!matches(kinds[place->kind].pattern, part->cubin.sections.items[i].name))
            if (++place->kind == ARRAY_SIZE(kinds))
                return false;
    }
    return file->e_shstrndx == SECTION_NAMES && part->cubin.sections.count > SYMBOL_TABLE &&
           part->sections[SYMBOL_TABLE].header.sh_type == SHT_SYMTAB;
}

static void pad(Buffer *buffer, size_t size) {
    size_t missing = size - buffer->size;
    uint8_t *added = buffer_extend(buffer, missing);

    if (added)
        memset(added, 0, missing);
}

/* The sections of this kind begin at `first`. */
static void place_section(Joiner *j, const CubinSection *section, Placement *place, size_t first) {
    SectionRule rule = kinds[place->kind].rule;
    size_t index = rule == RULE_OWN ? j->sections.count : first;

    while (index < j->sections.count && !streq(j->sections.items[index].name, section->name))
        index++;

    bool is_new = index == j->sections.count;

    if (is_new) {
        *array_push(j->arena, &j->sections) =
            (Section){.name = section->name, .header = place->header};
        j->sections.items[index].header.sh_size = 0;
    }
    place->index = (uint32_t)index;
    j->failed |= rule == RULE_ONLY && !is_new;
    j->failed |= place->header.sh_addralign > MAX_ALIGNMENT;
    j->failed |= place->header.sh_type != j->sections.items[index].header.sh_type;
    if (j->failed)
        return;
    if (rule == RULE_REBUILD || (rule == RULE_FIRST && !is_new))
        return;

    Section *joined = &j->sections.items[index];

    joined->header.sh_addralign = MAX(joined->header.sh_addralign, place->header.sh_addralign);
    place->offset = roundup(joined->header.sh_size, MAX(place->header.sh_addralign, 1));
    joined->header.sh_size = place->offset + place->header.sh_size;
    if (place->header.sh_type != SHT_NOBITS) {
        pad(&joined->data, place->offset);
        buffer_add(&joined->data, section->data);
        j->failed |= joined->data.size != joined->header.sh_size;
    }
}

static void place_sections(Joiner *j) {
    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        size_t first = j->sections.count;

        array_foreach (part, &j->parts)
            for (size_t i = 0; i < part->cubin.sections.count; i++)
                if (part->sections[i].kind == kind)
                    place_section(j, &part->cubin.sections.items[i], &part->sections[i], first);
    }
    j->failed |= j->sections.count >= SHN_LORESERVE;
}

static uint32_t add_name(Joiner *j, unsigned table, const char *name) {
    Buffer *names = &j->sections.items[table].data;
    size_t offset = names->size;

    buffer_add(names, BYTES(name, strlen(name) + 1));
    return (uint32_t)offset;
}

static uint32_t add_symbol(Joiner *j, const CubinSymbol *symbol, const Placement *place) {
    Elf64_Sym raw = {
        .st_name = add_name(j, SYMBOL_NAMES, symbol->name),
        .st_info = ELF64_ST_INFO(symbol->binding, symbol->type),
        .st_other = symbol->other,
        .st_shndx = (Elf64_Section)place->index,
        .st_value = symbol->type == STT_SECTION ? 0 : symbol->offset + place->offset,
        .st_size = symbol->size,
    };

    buffer_add(&j->sections.items[SYMBOL_TABLE].data, BYTES(&raw, sizeof raw));
    return j->symbol_count++;
}

static uint32_t add_defined(Joiner *j, const CubinPart *part, const CubinSymbol *symbol) {
    const Placement *place = &part->sections[symbol->section - part->cubin.sections.items];
    Section *section = &j->sections.items[place->index];

    if (symbol->type == STT_SECTION)
        return section->symbol = section->symbol ?: add_symbol(j, symbol, place);
    return add_symbol(j, symbol, place);
}

static uint32_t add_extern(Joiner *j, const CubinSymbol *symbol) {
    array_foreach (name, &j->externs)
        if (streq(*name, symbol->name))
            return j->symbol_count - (uint32_t)(j->externs.items + j->externs.count - name);
    *array_push(j->arena, &j->externs) = symbol->name;
    return add_symbol(j, symbol, &(Placement){0});
}

typedef enum Visibility { LOCAL, GLOBAL, EXTERN } Visibility;

static void add_symbols(Joiner *j, Visibility wanted) {
    array_foreach (part, &j->parts)
        for (size_t i = 1; i < part->cubin.symbols.count; i++) {
            const CubinSymbol *symbol = &part->cubin.symbols.items[i];
            bool local =
                i < part->sections[SYMBOL_TABLE].header.sh_info && symbol->binding != STB_GLOBAL;
            Visibility visibility = !symbol->section ? EXTERN : local ? LOCAL : GLOBAL;

            /* The driver finds a texture or surface reference by attributes that are not
             * renumbered. */
            j->failed |= symbol->type > STT_SECTION;
            if (visibility == wanted)
                part->symbols[i] =
                    wanted == EXTERN ? add_extern(j, symbol) : add_defined(j, part, symbol);
        }
}

static uint32_t new_symbol(Joiner *j, const CubinPart *part, uint64_t old) {
    j->failed |= old >= part->cubin.symbols.count;
    return j->failed ? 0 : part->symbols[old];
}

static const Placement *placement(Joiner *j, const CubinPart *part, uint64_t old) {
    j->failed |= old >= part->cubin.sections.count;
    return &part->sections[j->failed ? 0 : old];
}

static void renumber_attributes(Joiner *j, const CubinPart *part, Bytes bytes) {
    Reader info = {.rest = bytes};

    for (CubinAttribute attribute; cubin_next_attribute(&info, &attribute);)
        for (size_t count = cubin_attribute_symbols(&attribute); count; count--) {
            void *field = (void *)attribute.value.rest.data;

            memcpy(field, &(uint32_t){new_symbol(j, part, reader_u32(&attribute.value))},
                   sizeof(uint32_t));
        }
}

static void renumber_relocations(Joiner *j, const CubinPart *part, uint8_t *data,
                                 const Elf64_Shdr *header) {
    size_t step = header->sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    Elf64_Rel entry;

    for (size_t at = 0; at + step <= header->sh_size; at += step) {
        memcpy(&entry, data + at, sizeof entry);

        uint32_t symbol = new_symbol(j, part, ELF64_R_SYM(entry.r_info));

        /* An offset from the start of a section would have to move too. */
        j->failed =
            j->failed || part->cubin.symbols.items[ELF64_R_SYM(entry.r_info)].type == STT_SECTION;
        entry.r_offset += placement(j, part, header->sh_info)->offset;
        entry.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(entry.r_info));
        memcpy(data + at, &entry, sizeof entry);
    }
}

static void move_frames(Joiner *j, Bytes bytes, uint64_t distance) {
    Reader frames = {.rest = bytes};

    while (frames.rest.size && !frames.failed) {
        reader_bytes(&frames, FRAME_MARK_SIZE);

        Bytes entry = reader_bytes(&frames, reader_u64(&frames));
        uint64_t cie = reader_u64(&(Reader){.rest = entry});

        if (entry.size >= sizeof cie && cie != FRAME_CIE)
            memcpy((void *)entry.data, &(uint64_t){cie + distance}, sizeof cie);
    }
    j->failed |= frames.failed;
}

static void renumber_section(Joiner *j, const CubinPart *part, const Placement *place) {
    const Elf64_Shdr *own = &place->header;
    Section *section = &j->sections.items[place->index];
    uint8_t *data = section->data.data ? section->data.data + place->offset : NULL;

    section->header.sh_link = placement(j, part, own->sh_link)->index;
    if (own->sh_flags & SHF_EXECINSTR)
        section->header.sh_info = (own->sh_info & ~CODE_SYMBOL_MASK) |
                                  new_symbol(j, part, own->sh_info & CODE_SYMBOL_MASK);
    else if (own->sh_type != SHT_SYMTAB)
        section->header.sh_info = placement(j, part, own->sh_info)->index;

    if (!data)
        return;
    if (own->sh_type == SHT_CUDA_INFO)
        renumber_attributes(j, part, BYTES(data, own->sh_size));
    else if (own->sh_type == SHT_REL || own->sh_type == SHT_RELA)
        renumber_relocations(j, part, data, own);
    else if (streq(section->name, ".debug_frame"))
        move_frames(j, BYTES(data, own->sh_size), place->offset);
}

static void join_parts(Joiner *j) {
    add_name(j, SECTION_NAMES, "");
    add_symbol(j, &(CubinSymbol){.name = ""}, &(Placement){0});
    add_symbols(j, LOCAL);
    j->sections.items[SYMBOL_TABLE].header.sh_info = j->symbol_count;
    add_symbols(j, GLOBAL);
    add_symbols(j, EXTERN);
    array_foreach (part, &j->parts)
        for (size_t i = 0; i < part->cubin.sections.count; i++)
            renumber_section(j, part, &part->sections[i]);
    array_foreach (section, &j->sections)
        section->header.sh_name = *section->name ? add_name(j, SECTION_NAMES, section->name) : 0;
}

static void add_to_segment(Elf64_Phdr *segment, const Elf64_Shdr *section) {
    segment->p_offset = segment->p_offset ?: section->sh_offset;
    if (section->sh_type == SHT_NOBITS)
        segment->p_memsz =
            roundup(segment->p_memsz, MAX(section->sh_addralign, 1)) + section->sh_size;
    else
        segment->p_memsz = segment->p_filesz =
            section->sh_offset + section->sh_size - segment->p_offset;
}

/* ptxas lists the table of segments itself, first as such and last as one to load. */
static Elf64_Half add_segments(Buffer *image, Elf64_Phdr code, Elf64_Phdr data) {
    Elf64_Half count = 2 + (code.p_offset != 0) + (data.p_offset != 0);
    Elf64_Phdr table = {.p_type = PT_PHDR,
                        .p_flags = code.p_flags,
                        .p_offset = image->size,
                        .p_align = code.p_align};

    table.p_filesz = table.p_memsz = count * sizeof table;
    buffer_add(image, BYTES(&table, sizeof table));
    buffer_add(image, BYTES(&code, code.p_offset ? sizeof code : 0));
    buffer_add(image, BYTES(&data, data.p_offset ? sizeof data : 0));
    table.p_type = PT_LOAD;
    buffer_add(image, BYTES(&table, sizeof table));
    return count;
}

static void write_image(Joiner *j, Bytes model, Buffer *image) {
    Elf64_Phdr code = {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_align = sizeof(uint64_t)};
    Elf64_Phdr data = {.p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_align = sizeof(uint64_t)};
    Elf64_Ehdr file;

    memcpy(&file, model.data, sizeof file);
    pad(image, sizeof file);
    for (size_t i = 1; i < j->sections.count; i++) {
        Section *section = &j->sections.items[i];
        Elf64_Shdr *header = &section->header;

        pad(image, roundup(image->size, MAX(header->sh_addralign, 1)));
        header->sh_offset = image->size;
        if (header->sh_type != SHT_NOBITS)
            header->sh_size = section->data.size;
        buffer_add(image, buffer_bytes(&section->data));
        image->failed |= section->data.failed;
        if (header->sh_flags & SHF_ALLOC)
            add_to_segment(header->sh_flags & SHF_WRITE ? &data : &code, header);
    }
    pad(image, roundup(image->size, sizeof(uint64_t)));
    file.e_shoff = image->size;
    file.e_shnum = (Elf64_Half)j->sections.count;
    array_foreach (section, &j->sections)
        buffer_add(image, BYTES(&section->header, sizeof section->header));
    file.e_phoff = image->size;
    file.e_phentsize = sizeof code;
    file.e_phnum = add_segments(image, code, data);
    if (!image->failed)
        memcpy(image->data, &file, sizeof file);
}

Bytes join_cubins(Job *job) {
    Joiner j = {.arena = &job->arena};
    Buffer image = {0};

    array_foreach (input, &job->spec.inputs)
        if (!read_part(j.arena, input->data, array_push(j.arena, &j.parts)))
            return (Bytes){0};
    place_sections(&j);
    if (!j.failed && j.parts.count)
        join_parts(&j);
    if (!j.failed && j.parts.count)
        write_image(&j, job->spec.inputs.items[0].data, &image);
    array_foreach (section, &j.sections)
        buffer_deinit(&section->data);
    return job_take_buffer(job, &image);
}
