#pragma once

#include "daemon/worker/ir/unit.h"

/*
 * The unit's module as text for LLVM's back end, without what would only spoil its key: local
 * names, the file's name and source positions of inline assembly. Changes the module.
 */
Bytes print_for_llvm(Unit *unit);
