#pragma once

/*
 * Writes a module, or parts of it, as text for libNVVM: LLVM 7's typed pointers for its old reader,
 * and opaque ones for the modern. The writer is also the check of what those can say, since it
 * gives up on all that it does not know.
 *
 * A text holds its roots and what they reach, in the order of first use and with numbers for local
 * names. So it depends on nothing else in the module.
 */

#include "daemon/worker/ir/unit.h"

/*
 * Adds one text for each part's roots. Returns NULL, or what the dialect cannot say, and then
 * `culprit` is the instruction or symbol that has it, if there is one.
 *
 * With `legends`, placeholders stand for local names and for lines, and each part adds its legend:
 * no bytes unless it has a line table.
 */
const char *write_parts(Unit *unit, const ValueLists *parts, BytesList *texts, BytesList *legends,
                        LLVMValueRef *culprit);
