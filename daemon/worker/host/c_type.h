#pragma once

/*
 * C types for the header, as text. A struct's tag ends in a hash of its layout and its definition
 * has a guard, so the headers of several modules can meet in one source file.
 */

#include "protocol/base/arena.h"

/* The declaration of x is base, x, dimensions. */
typedef struct CType {
    const char *base, *dimensions;
    uint64_t size, alignment;
} CType;

typedef struct CTypes {
    Arena *arena;
    Strings definitions; /* each after those that it uses */
} CTypes;

typedef struct CField {
    CType type;
    uint64_t offset;
} CField;

typedef struct CStruct {
    const char *name; /* any text */
    ARRAY(CField) fields;
    uint64_t size, alignment;
    bool packed;
} CStruct;

CType c_scalar(const char *base, uint64_t size);
/* `size` is 1, 2, 4 or 8. */
CType c_integer(uint64_t size, bool is_signed);
CType c_array(CTypes *types, CType element, uint64_t count);
/* A struct of bytes if C would not lay the fields out as given. */
CType c_struct(CTypes *types, const CStruct *layout);
/* A struct with one field: C passes no array by value, and converts no struct silently. */
CType c_wrap(CTypes *types, const char *name, CType field, uint64_t alignment);
CType c_bytes(CTypes *types, uint64_t size, uint64_t alignment);

static inline bool c_is_struct(CType type) {
    return startswith(type.base, "struct ");
}

const char *c_declaration(Arena *arena, CType type, const char *declarator);
/* The text with _ for each byte that an identifier cannot hold. */
char *c_identifier(Arena *arena, const char *text);
/* Hex digits that stand for the bytes in a name. */
const char *c_fingerprint(Arena *arena, Bytes bytes);
