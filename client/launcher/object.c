#include "client/launcher/object.h"

#include <elf.h>

#define OWN_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)
#define LARGEST_FILE_ALIGNMENT 4096

typedef struct Object {
    Bytes bytes;
    Elf64_Ehdr header;
    size_t section_count;
    Bytes names;
} Object;

/* No data if that is not within the object. */
static Bytes slice(const Object *object, uint64_t offset, uint64_t size) {
    Bytes all = object->bytes;

    return offset <= all.size && size <= all.size - offset ? BYTES(all.data + offset, size)
                                                           : (Bytes){0};
}

static Elf64_Shdr section_at(const Object *object, size_t index) {
    Bytes bytes =
        slice(object, object->header.e_shoff + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
    Elf64_Shdr section = {0};

    if (bytes.data)
        memcpy(&section, bytes.data, sizeof section);
    return section;
}

static bool object_open(Object *object, Bytes bytes) {
    const Elf64_Ehdr *header = &object->header;

    *object = (Object){bytes};
    if (bytes.size < sizeof *header || !bytes_start_with(bytes, ELFMAG))
        return false;
    memcpy(&object->header, bytes.data, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != OWN_BYTE_ORDER ||
        header->e_type != ET_REL || header->e_shentsize != sizeof(Elf64_Shdr))
        return false;

    /* Numbers past 16 bits are in the first section's header. */
    Elf64_Shdr first = section_at(object, 0);
    Elf64_Shdr names =
        section_at(object, header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx);
    object->section_count = header->e_shnum ?: first.sh_size;
    object->names = slice(object, names.sh_offset, names.sh_size);
    return object->section_count < bytes.size &&
           slice(object, header->e_shoff, object->section_count * sizeof first).data;
}

static bool has_name(const Object *object, const Elf64_Shdr *section, const char *name) {
    size_t size = strlen(name) + 1;

    return section->sh_name + size <= object->names.size &&
           memcmp(object->names.data + section->sh_name, name, size) == 0;
}

/* Its index, or 0 unless there is exactly one. */
static size_t find_section(const Object *object, const char *name) {
    size_t found = 0, count = 0;

    for (size_t i = 1; i < object->section_count; i++) {
        Elf64_Shdr section = section_at(object, i);

        if (has_name(object, &section, name)) {
            found = i;
            count++;
        }
    }
    return count == 1 ? found : 0;
}

/* A section's bytes in the file, or with index 0 the table of sections. */
typedef struct Piece {
    size_t index, offset, size, alignment;
} Piece;

static Piece piece_at(const Object *object, size_t index) {
    Elf64_Shdr section = section_at(object, index);

    if (index == 0)
        return (Piece){0, object->header.e_shoff, object->section_count * sizeof section,
                       sizeof(Elf64_Off)};
    return (Piece){index, section.sh_offset, section.sh_type == SHT_NOBITS ? 0 : section.sh_size,
                   MAX(1, MIN(section.sh_addralign, LARGEST_FILE_ALIGNMENT))};
}

static int compare_places(const void *left, const void *right) {
    const Piece *a = left, *b = right;

    return COMPARE(a->offset, b->offset) ?: COMPARE(a->size, b->size) ?: COMPARE(a->index, b->index);
}

static void pad_to(Buffer *result, size_t alignment) {
    while (!result->failed && result->size % alignment != 0)
        buffer_add_byte(result, 0);
}

/* As an assembler does: each piece at the next aligned place. The pieces get their new places. */
static int lay_out(const Object *object, Piece *pieces, size_t filled, Bytes data, Buffer *result) {
    buffer_add(result, BYTES(&object->header, sizeof object->header));
    for (Piece *piece = pieces; piece < pieces + object->section_count; piece++) {
        Bytes bytes = piece->index == filled ? data : slice(object, piece->offset, piece->size);

        if (!bytes.data)
            return -EBADMSG;
        pad_to(result, piece->alignment);
        piece->offset = result->size;
        buffer_add(result, bytes);
    }
    return result->failed ? -ENOMEM : 0;
}

static void write_headers(const Object *object, const Piece *pieces, size_t filled, size_t size,
                          uint8_t *result) {
    const Piece *end = pieces + object->section_count;
    Elf64_Ehdr header = object->header;

    for (const Piece *piece = pieces; piece < end; piece++)
        header.e_shoff = piece->index == 0 ? piece->offset : header.e_shoff;
    memcpy(result, &header, sizeof header);
    for (const Piece *piece = pieces; piece < end; piece++) {
        Elf64_Shdr section = section_at(object, piece->index);

        section.sh_offset = piece->index == 0 ? section.sh_offset : piece->offset;
        section.sh_size = piece->index == filled ? size : section.sh_size;
        memcpy(result + header.e_shoff + piece->index * sizeof section, &section, sizeof section);
    }
}

int object_fill_section(Bytes bytes, const char *name, Bytes placeholder, Bytes data,
                        Buffer *result) {
    Object object;

    size_t index = object_open(&object, bytes) ? find_section(&object, name) : 0;
    Elf64_Shdr section = section_at(&object, index);
    if (index == 0 || placeholder.size == 0 ||
        !bytes_equal(slice(&object, section.sh_offset, section.sh_size), placeholder))
        return -EBADMSG;

    _cleanup_free_ Piece *pieces = calloc(object.section_count, sizeof *pieces);
    if (!pieces)
        return -ENOMEM;
    for (size_t i = 0; i < object.section_count; i++)
        pieces[i] = piece_at(&object, i);
    qsort(pieces, object.section_count, sizeof *pieces, compare_places);

    int r = lay_out(&object, pieces, index, data, result);
    if (r == 0)
        write_headers(&object, pieces, index, data.size, result->data);
    return r;
}
