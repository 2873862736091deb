#pragma once

#include "protocol/base/bytes.h"

/*
 * Makes, in the empty `result`, an ELF object in which the section of that name holds `data`
 * instead of `placeholder`. -EBADMSG unless it is a 64-bit object of this machine's byte order,
 * with one such section that holds exactly the placeholder. The layout is the one that LLVM would
 * have written.
 */
int object_fill_section(Bytes bytes, const char *name, Bytes placeholder, Bytes data,
                        Buffer *result);
