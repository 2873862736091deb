#pragma once

/*
 * Digests of all the IR that some roots reach, which nothing else in the module changes. They are
 * made from the module's text, since LLVM prints much that its C interface does not tell.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

typedef ARRAY(struct Entity *) Entities;

typedef struct Fingerprinter {
    Unit *unit;
    Map entities;    /* by the key of their spelling */
    Entities common; /* what holds for the whole module */
    bool has_numbered_types;
    size_t walk;
} Fingerprinter;

/* The module's local values must have no names. False if a symbol's name needs escapes. */
bool fingerprinter_init(Fingerprinter *printer, Unit *unit, Values roots);
/* Also makes the roots' selection, as formats/part.h has it. Their order counts. */
Bytes fingerprint_part(Fingerprinter *printer, Values roots, Bytes *selection);
