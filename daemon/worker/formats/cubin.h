#pragma once

/*
 * A cubin is a 64-bit ELF file. This is a view of its sections and symbols, and of the attributes
 * in its .nv.info sections. Their data points into the image.
 */

#include <elf.h>

#include "protocol/base/arena.h"

/* The sh_info of code has its kernel's symbol below its count of registers. */
#define CODE_SYMBOL_MASK 0xFFFFFFU
/* The size of a recursive kernel's stack. */
#define STACK_UNKNOWN UINT32_MAX

/* `cuobjdump -elf` knows the names of all. */
enum {
    ATTRIBUTE_MAX_THREADS = 0x05,
    ATTRIBUTE_PARAMETER_BANK = 0x0A,
    ATTRIBUTE_EXTERNS = 0x0F,
    ATTRIBUTE_REQUIRED_THREADS = 0x10,
    ATTRIBUTE_FRAME_SIZE = 0x11,
    ATTRIBUTE_MIN_STACK_SIZE = 0x12,
    ATTRIBUTE_MAX_STACK_SIZE = 0x23,
    ATTRIBUTE_REGISTER_COUNT = 0x2F,
    ATTRIBUTE_CUDA_VERSION = 0x37,
    ATTRIBUTE_BARRIER_COUNT = 0x4C,
    ATTRIBUTE_ANNOTATIONS = 0x55,
};

typedef struct CubinSection {
    const char *name;
    Elf64_Shdr header; /* sh_info of a function's own sections is the index of its code */
    Bytes data;        /* empty if it takes no room in the file */
} CubinSection;

typedef struct CubinSymbol {
    const char *name;
    uint8_t type, binding, other;
    const CubinSection *section; /* NULL if undefined */
    uint64_t offset, size;
} CubinSymbol;

typedef struct Cubin {
    Elf64_Ehdr header; /* the type ET_EXEC is ready to load */
    unsigned arch;     /* 90 for sm_90 and sm_90a */
    ARRAY(CubinSection) sections;
    ARRAY(CubinSymbol) symbols; /* in the file's order: attributes refer to them by index */
} Cubin;

typedef struct CubinAttribute {
    uint8_t id;
    Reader value;
} CubinAttribute;

/* -EBADMSG if the image is no sound cubin. */
int cubin_read(Cubin *cubin, Bytes image, Arena *arena);
/* The same for any 64-bit ELF file, such as a host object. */
int elf_read(Cubin *cubin, Bytes image, Arena *arena);
/* The section whose name is the two texts joined, such as ".nv.info." and a kernel's. Or NULL. */
const CubinSection *cubin_section(const Cubin *cubin, const char *prefix, const char *suffix);
/* NULL if there is none. */
const CubinSection *cubin_section_at(const Cubin *cubin, size_t index);
/* Such as "sm_90a". A cubin from before CUDA 13 may not tell its suffix. */
const char *cubin_arch_name(const Cubin *cubin, Arena *arena);
bool cubin_symbol_is_kernel(const CubinSymbol *symbol);
/* Cuts the next attribute off a .nv.info section's data. False at the end. */
bool cubin_next_attribute(Reader *info, CubinAttribute *attribute);
/* How many indexes of symbols, each of 32 bits, its value is known to start with. */
size_t cubin_attribute_symbols(const CubinAttribute *attribute);
