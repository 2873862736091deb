#pragma once

#include "daemon/worker/ir/unit.h"

/*
 * Makes inline PTX of the llvm.nvvm.* calls that libNVVM's reader lacks. What cannot be replaced is
 * left for the writer to refuse.
 */
int intrinsics_to_asm(Unit *unit);
