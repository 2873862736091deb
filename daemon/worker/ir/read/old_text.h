#pragma once

#include "protocol/base/bytes.h"

/* Copies IR text line for line, respelling what LLVM upgrades in old bitcode but not in old text.
 */
void add_upgraded_text(Buffer *out, Bytes text);
