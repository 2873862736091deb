#pragma once

/*
 * ptxas fixes offsets in a part's code without telling the linker, so a join can succeed and yet be
 * wrong. This compares a joined cubin with its parts, whoever joined them.
 */

#include "protocol/input.h"

/*
 * NULL if every kernel has its part's code, references, constant banks, attributes, registers,
 * stack and shared memory, and every variable its size, alignment and value. Otherwise what
 * differs, or what is not understood.
 */
const char *join_check(const Inputs *parts, Bytes joined, Arena *arena);
