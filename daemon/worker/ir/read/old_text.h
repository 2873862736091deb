#pragma once

#include "protocol/base/arena.h"

/* Copies IR text line for line, respelling what LLVM upgrades in old bitcode but not in old text.
 */
void add_upgraded_text(Arena *arena, Buffer *out, Bytes text);
