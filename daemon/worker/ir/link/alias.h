#pragma once

#include "daemon/worker/ir/unit.h"

/* Of the linked module: leaves only the aliases that PTX can say, and keeps the names of the rest.
 */
int resolve_aliases(Unit *unit);
