#pragma once

/* A GPU architecture. Its canonical spelling is sm_90a. */

#include "protocol/base/bytes.h"

/* The oldest architecture of CUDA 13, for input that names none. */
#define ARCH_DEFAULT "sm_75"

typedef struct Arch {
    unsigned number;
    char suffix; /* 'a', 'f' or 0 */
    char name[sizeof "sm_9999a"];
} Arch;

/* Takes sm_90, compute_90 and 90, each with an optional a or f. -EINVAL otherwise. */
int arch_parse(Arch *arch, const char *text);
/* From the .target directive. -ENOENT if there is none. */
int arch_of_ptx(Arch *arch, Bytes ptx);
