#pragma once

/*
 * libNVVM's options for floating point, as changes to a module for LLVM's back end. LLVM has
 * switches of its own for them, but those are global and cannot be unset for the next job.
 */

#include "daemon/worker/ir/unit.h"

typedef struct Precision {
    bool flush_denormals, precise_division, precise_sqrt, fuse;
} Precision;

/* Gives each sum and product the `contract` flag. */
void precision_allow_fusing(LLVMValueRef function);
/* With libdevice linked, which asks about the options through __nvvm_reflect. */
void precision_before_optimising(Unit *unit, Precision precision);
/* On the core. The optimiser knows a division better than what it becomes. */
void precision_after_optimising(Unit *unit, Precision precision);
