#pragma once

#include "daemon/worker/ir/unit.h"

/* Whether an input, parsed and verified as `module`, is all within the list in passthrough.c. */
bool can_pass_through(Unit *unit, const Input *input, LLVMModuleRef module);
