#pragma once

#include "daemon/worker/ir/unit.h"

/*
 * Divides a pruned module's roots into the smallest groups that share no state, and so can be
 * compiled apart. The groups, and the roots in each, keep the order of `roots`. The module, which
 * need not be optimised, is not changed. A group may reach a small constant that is a root of
 * another, and then needs a local copy.
 */
int group_roots(Unit *unit, Values roots, ValueLists *groups);
