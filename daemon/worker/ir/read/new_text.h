#pragma once

#include "daemon/worker/ir/unit.h"

/*
 * IR text, line for line, with the floating-point literals of LLVM 23 as LLVM 22 spells them. The
 * unit differs if there was one.
 */
Bytes respell_literals(Unit *unit, Bytes text);
