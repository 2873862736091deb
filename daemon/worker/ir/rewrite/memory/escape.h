#pragma once

/*
 * Follows addresses forward, through whatever is computed from them and into the functions that
 * they are passed to, up to the places where they escape: into memory, or to code that is not here.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/map.h"

/* Zero is a trace that has not begun. */
typedef struct Trace {
    Map seen;
    Values derived; /* the addresses, and all that may hold some of their bits */
    Values escapes; /* instructions, and variables with such an initial value */
} Trace;

void trace_address(Unit *unit, Trace *trace, Value address);
/* Of all local variables. */
Trace trace_variables(Unit *unit);
bool is_written(const Trace *trace);

/* Gives the uses of a pointer one about which an optimiser knows nothing, where the builder stands.
 */
void hide_address(Unit *unit, Value pointer);
