#pragma once

#include "daemon/worker/ir/link/link.h"

/*
 * Refuses by name what PTX cannot say of the finished module's symbols: one that is undefined, an
 * illegal name, or initial values that cannot be had. Sets `result.libdevice`.
 */
int link_check(Unit *unit, const Origins *origins);
