#pragma once

#include "daemon/worker/ir/write/write.h"

/*
 * Deals a pruned module's roots out into parts that share no state, and so can be compiled apart.
 * Which roots go together depends on what they reach and on their names alone.
 */
Parts split_roots(Unit *unit, Values roots);
