/*
 * Each side is described as a list of facts, in words that no numbering of sections or symbols can
 * change. The facts of the joined cubin must be exactly those of all its parts together.
 */

#include "daemon/worker/formats/join_check.h"

#include "daemon/worker/formats/report.h"

/* The other bits of st_other name the memory space, but only before a link. */
#define SYMBOL_FLAGS_MASK 0x1F

typedef enum Role {
    ROLE_UNKNOWN,
    ROLE_IGNORED,   /* has no bearing on what the code computes */
    ROLE_FIXED,     /* code has offsets into it, so nothing in it may move */
    ROLE_SHARED,    /* the same, and it has no bytes */
    ROLE_VARIABLES, /* reached by relocations alone, so its variables may move */
    ROLE_FIGURES,
    ROLE_ATTRIBUTES,
    ROLE_RELOCATIONS,
    ROLE_MERCURY,
} Role;

/* The first match counts. */
static const struct {
    const char *pattern;
    Role role;
} roles[] = {
    {".text.*", ROLE_FIXED},
    {".nv.constant[02].*", ROLE_FIXED},
    {".nv.info.*", ROLE_ATTRIBUTES},
    {".nv.shared.reserved.0", ROLE_IGNORED},
    {".nv.shared.*", ROLE_SHARED},
    /* From sm_100 on: a second form of the code, and its tables. nvlink makes the code from it. */
    {".nv.capmerc.text.*", ROLE_MERCURY},
    {".nv.merc.*", ROLE_IGNORED},
    {".rel?(a).*", ROLE_RELOCATIONS},
    {".nv.constant3", ROLE_FIXED},
    {".nv.global?(.init)", ROLE_VARIABLES},
    {".nv.info", ROLE_FIGURES},
    {"?(.shstrtab|.strtab|.symtab|.symtab_shndx)", ROLE_IGNORED},
    {".note.nv.@(tkinfo|cuinfo|cuver)", ROLE_IGNORED},
    {".nv.@(callgraph|prototype|compat|rel.action)", ROLE_IGNORED},
    {".@(debug_@(frame|line|str)|nv_debug_@(line_sass|ptx_txt*))", ROLE_IGNORED},
};

typedef struct Fact {
    const char *text;
    Bytes data;
} Fact;

typedef struct Image {
    Cubin cubin;
    Role *roles;                          /* by section */
    const char **labels;                  /* by symbol: what a reference to it means */
    ARRAY(const CubinSymbol *) variables; /* that may move, by section and offset */
} Image;

typedef struct Variable {
    const Image *image;
    const CubinSymbol *symbol;
} Variable;

/* All the parts, or the joined cubin. */
typedef struct Side {
    Arena *arena;
    bool is_joined;
    ARRAY(Variable) variables; /* by name, and then in the order of the images */
    ARRAY(Fact) facts;
    const char *problem;
} Side;

#define add_fact(side, bytes, ...)                                                                 \
    (*array_push((side)->arena, &(side)->facts) =                                                  \
         (Fact){arena_printf((side)->arena, __VA_ARGS__), (bytes)})
#define give_up(side, ...)                                                                         \
    ((side)->problem = (side)->problem ?: arena_printf((side)->arena, __VA_ARGS__))
#define NO_BYTES ((Bytes){0})

static Role role_of(const Image *image, const CubinSection *section) {
    return section ? image->roles[section - image->cubin.sections.items] : ROLE_IGNORED;
}

static const char **label_of(const Image *image, const CubinSymbol *symbol) {
    return &image->labels[symbol - image->cubin.symbols.items];
}

static int compare_places(const void *a, const void *b) {
    const CubinSymbol *x = *(const CubinSymbol *const *)a, *y = *(const CubinSymbol *const *)b;

    return COMPARE(x->section, y->section) ?: COMPARE(x->offset, y->offset);
}

/* For bsearch(), with a place as the key. */
static int compare_with_extent(const void *key, const void *item) {
    const CubinSymbol *place = key, *variable = *(const CubinSymbol *const *)item;

    return COMPARE(place->section, variable->section)
               ?: (place->offset < variable->offset
                       ? -1
                       : place->offset - variable->offset >= variable->size);
}

static int compare_variables(const void *a, const void *b) {
    const Variable *x = a, *y = b;

    return strcmp(x->symbol->name, y->symbol->name)
               ?: COMPARE(x->image, y->image) ?: COMPARE(x->symbol, y->symbol);
}

static int compare_facts(const void *a, const void *b) {
    const Fact *x = a, *y = b;

    return strcmp(x->text, y->text) ?: bytes_compare(x->data, y->data);
}

static void check_extents(Side *side, Image *image) {
    const CubinSymbol *previous = NULL;

    array_sort(&image->variables, compare_places);
    array_foreach (item, &image->variables) {
        const CubinSymbol *variable = *item;
        uint64_t room = variable->section->header.sh_size;

        if (variable->offset > room || variable->size > room - variable->offset ||
            (previous && previous->section == variable->section &&
             previous->offset + previous->size > variable->offset))
            give_up(side, "the variable %s has no room of its own", variable->name);
        previous = variable;
    }
}

static void read_image(Side *side, Image *image, Bytes bytes) {
    const Cubin *cubin = &image->cubin;

    if (cubin_read(&image->cubin, bytes, side->arena) < 0) {
        give_up(side, "a cubin is damaged");
        return;
    }
    image->roles = arena_new(side->arena, Role, cubin->sections.count);
    image->labels = arena_new(side->arena, const char *, cubin->symbols.count);
    for (size_t i = 0; i < cubin->sections.count; i++)
        for (size_t row = 0; row < ARRAY_SIZE(roles) && !image->roles[i]; row++)
            if (matches(roles[row].pattern, cubin->sections.items[i].name))
                image->roles[i] = roles[row].role;

    array_foreach (symbol, &cubin->symbols)
        if (!symbol->section) {
            *label_of(image, symbol) = symbol->name;
        } else if (role_of(image, symbol->section) != ROLE_VARIABLES) {
            *label_of(image, symbol) = arena_printf(side->arena, "%s+%#jx", symbol->section->name,
                                                    (uintmax_t)symbol->offset);
        } else if (symbol->type != STT_SECTION) {
            *array_push(side->arena, &image->variables) = symbol;
            *array_push(side->arena, &side->variables) = (Variable){image, symbol};
        }
    check_extents(side, image);
}

/* Local variables of several parts may have one name, so a label also counts them. */
static void describe_variables(Side *side) {
    size_t namesakes = 0;

    array_sort(&side->variables, compare_variables);
    array_foreach (variable, &side->variables) {
        const CubinSymbol *symbol = variable->symbol;
        Reader value = {.rest = symbol->section->data};

        namesakes =
            variable > side->variables.items && streq(variable[-1].symbol->name, symbol->name)
                ? namesakes + 1
                : 0;

        const char *label = *label_of(variable->image, symbol) =
            arena_printf(side->arena, "%s (%zu)", symbol->name, namesakes);

        reader_bytes(&value, symbol->offset);
        add_fact(side,
                 streq(symbol->section->name, ".nv.global") ? NO_BYTES
                                                            : reader_bytes(&value, symbol->size),
                 "the variable %s of %ju bytes in %s, bound %u with flags %#x", label,
                 (uintmax_t)symbol->size, symbol->section->name, symbol->binding,
                 symbol->other & SYMBOL_FLAGS_MASK);
    }
}

static const char *reference(Side *side, const Image *image, uint64_t index) {
    const char *label = index < image->cubin.symbols.count ? image->labels[index] : NULL;

    return label ?: give_up(side, "a reference names no symbol that can be followed");
}

static const char *place_in(Side *side, const Image *image, const CubinSection *section,
                            uint64_t offset) {
    const char *name = section->name;

    if (role_of(image, section) == ROLE_VARIABLES) {
        const CubinSymbol *const *found =
            array_search(&image->variables, (&(CubinSymbol){.section = section, .offset = offset}),
                         compare_with_extent);

        if (!found)
            return give_up(side, "%s has an address outside its variables", name);
        name = *label_of(image, *found);
        offset -= (*found)->offset;
    }
    return arena_printf(side->arena, "%s+%#jx", name, (uintmax_t)offset);
}

static void describe_relocations(Side *side, const Image *image, const CubinSection *section) {
    const CubinSection *target = cubin_section_at(&image->cubin, section->header.sh_info);
    bool has_addends = section->header.sh_type == SHT_RELA;

    if (!target || !target->header.sh_type || (!has_addends && section->header.sh_type != SHT_REL))
        give_up(side, "%s is not understood", section->name);
    if (role_of(image, target) == ROLE_IGNORED)
        return;
    for (Reader table = {.rest = section->data}; table.rest.size && !table.failed;) {
        const char *place = place_in(side, image, target, reader_u64(&table));
        uint32_t type = reader_u32(&table);
        const char *label = reference(side, image, reader_u32(&table));

        add_fact(side, reader_bytes(&table, has_addends ? sizeof(Elf64_Sxword) : 0),
                 "the reference of type %u from %s to %s", type, place, label);
    }
}

/* Attributes whose values are numbers, or offsets in the kernel's own code or parameters. */
static bool names_no_symbol(uint8_t id) {
    static const uint8_t ids[] = {
        0x05, 0x10, 0x3D, 0x3F,             /* the shapes of blocks and clusters */
        0x17, 0x45,                         /* parameters */
        0x1C, 0x1D, 0x25, 0x27, 0x28, 0x2D, /* instructions that the driver may patch */
        0x31, 0x34, 0x39, 0x44, 0x46, 0x47,
        0x55, 0x57, 0x59, 0x29, 0x2E, 0x40, /* their registers */
        0x1E, 0x36, 0x37, 0x4F, 0x66,       /* the stack's size, versions, modes and the language */
    };

    return memchr(ids, id, sizeof ids);
}

static void describe_attributes(Side *side, const Image *image, const CubinSection *section) {
    const CubinSection *code = cubin_section_at(&image->cubin, section->header.sh_info);
    Reader info = {.rest = section->data};

    add_fact(side, bytes_of_string(code ? code->name : ""), "the owner of %s", section->name);
    for (CubinAttribute attribute; cubin_next_attribute(&info, &attribute);) {
        size_t count = cubin_attribute_symbols(&attribute);

        if (!count && attribute.value.rest.size >= sizeof(uint32_t) &&
            !names_no_symbol(attribute.id))
            give_up(side, "the attribute %#x in %s is not understood", attribute.id, section->name);
        while (count--)
            add_fact(side, NO_BYTES, "the attribute %#x in %s, which names %s", attribute.id,
                     section->name, reference(side, image, reader_u32(&attribute.value)));
        add_fact(side, attribute.value.rest, "the attribute %#x in %s", attribute.id,
                 section->name);
    }
}

/* A part tells the stack of a kernel by its frames, and nvlink by a total. */
static void describe_figures(Side *side, const Image *image, const CubinSection *section) {
    const Cubin *cubin = &image->cubin;
    Kernel *figures = arena_new(side->arena, Kernel, cubin->sections.count);
    Reader info = {.rest = section->data};

    for (CubinAttribute attribute; cubin_next_attribute(&info, &attribute);) {
        if (attribute.value.rest.size < sizeof(uint32_t))
            continue;

        bool is_known = cubin_attribute_symbols(&attribute) == 1;
        uint32_t index = reader_u32(&attribute.value), value = reader_u32(&attribute.value);
        const CubinSection *code =
            index < cubin->symbols.count ? cubin->symbols.items[index].section : NULL;
        Kernel *kernel = code ? &figures[code - cubin->sections.items] : NULL;

        if (!kernel || !is_known)
            give_up(side, "the attribute %#x of the module is not understood", attribute.id);
        else if (value == STACK_UNKNOWN)
            give_up(side, "%s is recursive, and so has another stack in a part", code->name);
        else if (attribute.id == ATTRIBUTE_REGISTER_COUNT)
            kernel->registers = MAX(kernel->registers, value);
        else
            kernel->stack = MAX(kernel->stack, value);
    }
    for (size_t i = 0; i < cubin->sections.count; i++)
        if (figures[i].registers || figures[i].stack)
            add_fact(side, NO_BYTES, "the %ju registers and %ju bytes of stack of %s",
                     (uintmax_t)figures[i].registers, (uintmax_t)figures[i].stack,
                     cubin->sections.items[i].name);
}

static void describe_layout(Side *side, const Image *image, const CubinSection *section) {
    const Elf64_Shdr *header = &section->header;
    bool is_code = header->sh_flags & SHF_EXECINSTR;
    bool is_shared = role_of(image, section) == ROLE_SHARED;
    bool will_grow = is_shared && !side->is_joined && image->cubin.arch >= RESERVED_SHARED_ARCH;
    const CubinSection *owner = cubin_section_at(&image->cubin, header->sh_info);

    add_fact(side, is_shared ? NO_BYTES : section->data,
             "%s of %ju bytes, aligned to %ju with flags %#jx %#x, for %s", section->name,
             (uintmax_t)header->sh_size + (will_grow ? RESERVED_SHARED_SIZE : 0),
             (uintmax_t)header->sh_addralign, (uintmax_t)header->sh_flags,
             header->sh_info & ~CODE_SYMBOL_MASK,
             is_code ? reference(side, image, header->sh_info & CODE_SYMBOL_MASK)
             : owner ? owner->name
                     : "");
}

static void describe_section(Side *side, const Image *image, const CubinSection *section) {
    Reader data = {.rest = section->data};

    switch (role_of(image, section)) {
    case ROLE_FIXED:
    case ROLE_SHARED:
        return describe_layout(side, image, section);
    case ROLE_FIGURES:
        return describe_figures(side, image, section);
    case ROLE_ATTRIBUTES:
        return describe_attributes(side, image, section);
    case ROLE_RELOCATIONS:
        return describe_relocations(side, image, section);
    case ROLE_MERCURY:
        reader_u32(&data); /* the number of the code's section */
        add_fact(side, data.rest, "%s", section->name);
        break;
    case ROLE_UNKNOWN:
        give_up(side, "the section %s is not understood", section->name);
        break;
    case ROLE_IGNORED:
    case ROLE_VARIABLES:
        break;
    }
}

static void describe_image(Side *side, const Image *image) {
    array_foreach (section, &image->cubin.sections)
        describe_section(side, image, section);
    array_foreach (symbol, &image->cubin.symbols) {
        /* What such a callee needs is the linker's to add up, and an unfinished cubin may not say.
         */
        if (symbol->type == STT_FUNC && symbol->section && !symbol->offset &&
            !cubin_symbol_is_kernel(symbol) && image->cubin.header.e_type != ET_EXEC)
            give_up(side, "the function %s is not within a kernel", symbol->name);
        if (symbol->type != STT_SECTION && role_of(image, symbol->section) == ROLE_FIXED)
            add_fact(side, NO_BYTES, "%s of %ju bytes at %s, bound %u with flags %#x", symbol->name,
                     (uintmax_t)symbol->size, *label_of(image, symbol), symbol->binding,
                     symbol->other & SYMBOL_FLAGS_MASK);
    }
}

static void describe(Side *side, const Input *inputs, size_t count) {
    Image *images = arena_new(side->arena, Image, count);

    for (size_t i = 0; i < count && !side->problem; i++)
        read_image(side, &images[i], inputs[i].data);
    describe_variables(side);
    for (size_t i = 0; i < count && !side->problem; i++)
        describe_image(side, &images[i]);
    array_sort(&side->facts, compare_facts);
}

static const char *first_difference(const Side *parts, const Side *joined) {
    for (size_t i = 0; i < MAX(parts->facts.count, joined->facts.count); i++) {
        int order = i == parts->facts.count ? 1
                    : i == joined->facts.count
                        ? -1
                        : compare_facts(&parts->facts.items[i], &joined->facts.items[i]);

        if (order)
            return arena_printf(parts->arena, "joining changes %s",
                                (order < 0 ? parts : joined)->facts.items[i].text);
    }
    return NULL;
}

/* A cubin does not say what a variable needs, so it must keep all the alignment that it had. */
static const char *first_misaligned(const Side *parts, const Side *joined) {
    for (size_t i = 0; i < MIN(parts->variables.count, joined->variables.count); i++) {
        const CubinSymbol *was = parts->variables.items[i].symbol;
        const CubinSymbol *is = joined->variables.items[i].symbol;
        uint64_t before = was->offset | MAX(was->section->header.sh_addralign, 1);
        uint64_t after = is->offset | MAX(is->section->header.sh_addralign, 1);

        if (__builtin_ctzll(after) < __builtin_ctzll(before))
            return arena_printf(parts->arena, "joining changes the alignment of %s", is->name);
    }
    return NULL;
}

const char *join_check(const Inputs *parts, Bytes joined, Arena *arena) {
    Side before = {.arena = arena}, after = {.arena = arena, .is_joined = true};

    describe(&before, parts->items, parts->count);
    describe(&after, &(Input){.data = joined}, 1);
    return before.problem
               ?: after.problem
                      ?: first_difference(&before, &after) ?: first_misaligned(&before, &after);
}
