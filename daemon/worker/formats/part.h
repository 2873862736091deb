#pragma once

/*
 * A part of a module of cicc's. Only cicc can compile that bitcode, and it takes no other, so a
 * part is the whole bitcode with a selection of what is to stay:
 *
 *   selection := (role:u8 name NUL)*
 */

#include "protocol/base/arena.h"

typedef enum SymbolRole {
    ROLE_KERNEL = 'k',
    ROLE_ROOT = 'r',   /* anything else of llvm.used that this part must define */
    ROLE_CALLEE = 'c', /* a function that the roots reach */
} SymbolRole;

typedef ARRAY(struct PartSymbol) PartSymbols;

typedef struct Part {
    Bytes bitcode;
    PartSymbols symbols; /* by name */
} Part;

void selection_add(Buffer *selection, SymbolRole role, Bytes name);

/* Both return what is not understood or not right, or NULL. */
const char *part_cut(Part *part, Bytes bitcode, Bytes selection, Arena *arena);
/* The PTX must have the part's kernels, and nothing that another part has to define. */
const char *part_check(const Part *part, Bytes ptx, Arena *arena);
