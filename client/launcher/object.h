#pragma once

#include "protocol/base/bytes.h"

/*
 * Adds an ELF object to `result` in which the section of that name holds `data` instead of
 * `placeholder`. -EBADMSG unless it is a 64-bit object of this machine's byte order, with one such
 * section that holds exactly the placeholder.
 */
int object_fill_section(Bytes object, const char *name, Bytes placeholder, Bytes data,
                        Buffer *result);
