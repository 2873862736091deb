#pragma once

/*
 * LLVM and libNVVM follow types, constants and metadata by recursion, so an input that nests them
 * deeply enough would overflow their stacks. These measure the depth without recursion, and return
 * what is too deep, or NULL.
 */

#include "daemon/worker/ir/unit.h"

#define MAX_NESTING 1000
/* Sound debug info has long chains, as from a member to its type and on to that type's members. */
#define MAX_METADATA_NESTING 10000

/* Before parsing: all that the parser itself would follow. */
const char *nesting_problem_in_text(Unit *unit, Bytes text);
const char *nesting_problem_in_bitcode(Unit *unit, Bytes bitcode);
/* After it. The metadata of a text has been measured by then. */
const char *nesting_problem_in_module(Unit *unit, LLVMModuleRef module, bool with_metadata);
