#pragma once

#include "daemon/worker/ir/emit.h"

bool is_grid_constant(Value kernel, unsigned index);
/* Has a kernel work on a local copy of a `byval` parameter. */
void copy_parameter(Unit *unit, Value kernel, unsigned index);
