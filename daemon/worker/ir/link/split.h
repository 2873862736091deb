#pragma once

#include "daemon/worker/ir/link/group.h"

/* Costs are estimates of CPU time, in microseconds. This is for starting libNVVM and ptxas. */
#define PART_COST 20000

/*
 * Bundles groups into as many parts as a cold compile can afford, if each costs `part_cost` more
 * than its code does, and the compile costs `other_work` before and after. The parts depend on the
 * module alone, and a change of one group moves few.
 */
ValueLists bundle_groups(Unit *unit, ValueLists groups, uint64_t part_cost, uint64_t other_work);
