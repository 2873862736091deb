#pragma once

/* Makes one module of a job's inputs, and refuses a symbol that they define twice. */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

/* Of one kind of error. */
#define MAX_REPORTED 20

/* Where each name came from, which the linked module no longer knows. Zero is empty. */
typedef struct Origins {
    Map definers, users;
} Origins;

/* Sets the unit's module and architecture. Lazy inputs give only what is used. */
int link_inputs(Unit *unit, Origins *origins);
/* The name of the first input that defines a symbol, or that only declares it. */
const char *origin_of(Unit *unit, const Origins *origins, const char *name, bool defines);
