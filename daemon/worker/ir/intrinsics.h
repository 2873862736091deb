#pragma once

/* The intrinsics that both of libNVVM's readers compile rightly, and how they spell each. */

#include "protocol/base/base.h"

typedef enum Spelling {
    SPELL_SAME,     /* as it is, with pointees in its name for the old reader */
    SPELL_RENAMED,  /* as it was before LLVM 22 renamed it */
    SPELL_BARRIER,  /* as __syncthreads(), which waits at barrier 0 */
    SPELL_LIFETIME, /* with the size that LLVM 22 no longer has */
    SPELL_HANDLE,   /* of a texture or surface */
    SPELL_NOTHING,  /* it is only a hint */
} Spelling;

typedef struct Intrinsic {
    const char *pattern; /* of the name after "llvm." */
    Spelling spelling;
    const char *old_name;
} Intrinsic;

/* NULL if libNVVM lacks it. */
const Intrinsic *intrinsic_find(const char *name);
