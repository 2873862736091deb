#pragma once

/* ptxas and fatbinary, as steps in the daemon. */

#include "client/launcher/clang/unit.h"

/* The action's context is its ClangCommand. */
int clang_tool_set_up(Action *action);
/* For any action whose one output comes from the daemon. */
int clang_step_conclude(Action *action);

/* Of cc1 or ptxas. */
const char *clang_arch_of(const ClangCommand *command);
