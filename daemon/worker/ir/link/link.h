#pragma once

/* Makes one module of a job's inputs, and says which symbols it lacks or has twice. */

#include "daemon/worker/ir/unit.h"

/* Where a name came from, which the linked module no longer knows. */
typedef struct Origin {
    const char *symbol, *module;
    bool defines;
} Origin;

typedef ARRAY(Origin) Origins;

/* Sets the unit's module and architecture. Lazy inputs give only what is used. */
int link_inputs(Unit *unit, Origins *origins);
/* Of the finished module: refuses illegal and undefined names, and sets `result.libdevice`. */
int link_check(Unit *unit, const Origins *origins);
