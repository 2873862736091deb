#pragma once

/*
 * The core: the pairs of operation and type that a back end is given. Each pair has been executed
 * and compared with a CPU. rewrite_to_core() turns what it can into these, and the writer refuses
 * the rest. Calls are no part of the list: intrinsics.h has those that libNVVM is given.
 */

#include "daemon/worker/ir/unit.h"

/*
 * Whether a value of the type is worked on as a whole: a scalar of a machine's width, two 16-bit
 * numbers in one register, or an aggregate of such scalars.
 */
bool is_core_type(const Unit *unit, LLVMTypeRef type);
bool core_has(const Unit *unit, LLVMValueRef instruction);
/* Whether all back ends agree on where its members lie, and so on a getelementptr into it. */
bool has_core_layout(LLVMTypeRef type);
