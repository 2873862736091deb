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

/* Its index, or 0 unless there is exactly one. Also finds the strictest alignment of any. */
static size_t find_section(const Object *object, const char *name, size_t *alignment) {
    size_t found = 0, count = 0;

    for (size_t i = 1; i < object->section_count; i++) {
        Elf64_Shdr section = section_at(object, i);

        *alignment = MAX(*alignment, MIN(section.sh_addralign, LARGEST_FILE_ALIGNMENT));
        if (has_name(object, &section, name)) {
            found = i;
            count++;
        }
    }
    return count == 1 ? found : 0;
}

/* All that lay from `from` on has moved by `shift`. */
static void write_headers(const Object *object, size_t filled, size_t size, size_t from,
                          size_t shift, uint8_t *result) {
    Elf64_Ehdr header = object->header;

    header.e_shoff += header.e_shoff >= from ? shift : 0;
    memcpy(result, &header, sizeof header);
    for (size_t i = 1; i < object->section_count; i++) {
        Elf64_Shdr section = section_at(object, i);

        section.sh_offset += section.sh_offset >= from ? shift : 0;
        section.sh_size = i == filled ? size : section.sh_size;
        memcpy(result + header.e_shoff + i * sizeof section, &section, sizeof section);
    }
}

int object_fill_section(Bytes bytes, const char *name, Bytes placeholder, Bytes data,
                        Buffer *result) {
    size_t alignment = sizeof(Elf64_Off);
    Object object;

    size_t index = object_open(&object, bytes) ? find_section(&object, name, &alignment) : 0;
    Elf64_Shdr section = section_at(&object, index);
    if (index == 0 || placeholder.size == 0 || data.size < placeholder.size ||
        !bytes_equal(slice(&object, section.sh_offset, section.sh_size), placeholder))
        return -EBADMSG;

    size_t end = section.sh_offset + section.sh_size;
    size_t shift = roundup(data.size - placeholder.size, alignment);
    uint8_t *filled = buffer_extend(result, bytes.size + shift);
    if (!filled)
        return -ENOMEM;

    memcpy(filled, bytes.data, section.sh_offset);
    memset(filled + end, 0, shift);
    memcpy(filled + section.sh_offset, data.data, data.size);
    memcpy(filled + end + shift, bytes.data + end, bytes.size - end);
    write_headers(&object, index, data.size, end, shift, filled);
    return 0;
}
