#pragma once

/*
 * Front ends write the same instruction and mean different things by it, and linking forgets which
 * one wrote it. So rewrite_before_linking() spells each module's own meaning out in LLVM's terms.
 */

#include "daemon/worker/ir/unit.h"

typedef enum FrontEnd {
    FRONT_END_OTHER,      /* means what LLVM's reference says */
    FRONT_END_CLANG_CUDA, /* the same, but for atomics */
    FRONT_END_NVVM,       /* writes for libNVVM, as Numba does */
} FrontEnd;

/* In atomic/meaning.c. Reads `spec.atomics` and sets `result.relaxed_atomics`. */
void spell_out_atomics(Unit *unit, const Input *input, LLVMModuleRef module, FrontEnd front_end);
