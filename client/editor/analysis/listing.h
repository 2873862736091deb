#pragma once

/* A compiler's PTX or nvdisasm's SASS, as functions of instructions that know their source lines.
 */

#include "protocol/base/arena.h"

typedef struct Place {
    const char *file; /* canonical */
    uint64_t line;
    struct Place *caller; /* where it was inlined, or NULL */
} Place;

typedef struct Instruction {
    Bytes text; /* or a label */
    const Place *place;
} Instruction;

typedef struct Function {
    const char *name;
    const Place *place; /* of its definition, or NULL */
    ARRAY(Instruction) instructions;
} Function;

typedef ARRAY(Function) Listing;

/* These borrow the text, and take its paths to be from the working directory. */
Listing listing_of_ptx(Bytes ptx, Arena *arena);
Listing listing_of_sass(Bytes sass, Arena *arena);

/* NULL if it has none of that name. */
const Function *listing_find(const Listing *listing, const char *name);
/* Whether it is that line, or was inlined there. */
bool place_is_within(const Place *place, const char *file, uint64_t line);
