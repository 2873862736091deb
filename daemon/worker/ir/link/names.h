#pragma once

/*
 * The back ends make up names of their own, such as func_retval0, and in their scope those hide a
 * symbol that has the same. So such a symbol is compiled under another name, and gets its own back
 * in the PTX.
 */

#include "daemon/worker/ir/unit.h"

/* Of the finished module. */
void disguise_clashing_names(Unit *unit);
