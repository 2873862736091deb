#pragma once

/* One command of cicc's as two: C++ to bitcode, and bitcode to PTX. NVIDIA documents neither. */

#include "protocol/base/arena.h"

#define CICC_BITCODE "nvvmd-module.bc"
#define CICC_PART_PTX "nvvmd-part.ptx"

typedef struct CiccHalves {
    Strings front, back;
    Strings code_options; /* those of the one command that choose the code, as it has them */
    const char *output;   /* its PTX */
} CiccHalves;

/* Returns the argument that the halves are not known to follow, or NULL. */
const char *cicc_halve(CiccHalves *halves, Strings arguments, Arena *arena);
