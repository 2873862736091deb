#pragma once

#include "daemon/worker/ir/emit.h"

/* Load and store any type, member by member. Each access is like `model`, unless that is NULL. */
Value emit_member_loads(Unit *unit, Type type, Value pointer, unsigned alignment, Value model);
void emit_member_stores(Unit *unit, Value value, Value pointer, unsigned alignment, Value model);
/* Gives an access to some of the bytes of `model` what holds for all of them, and returns it. */
Value inherit_access(Unit *unit, Value access, Value model);
