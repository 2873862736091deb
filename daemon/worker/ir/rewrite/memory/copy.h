#pragma once

#include "daemon/worker/ir/emit.h"

/* Replaces a call of memcpy or memmove by loads and stores. */
void expand_copy(Unit *unit, Value call);
