#pragma once

/* What the first bytes of a bitcode file say, which LLVM-C does not tell. */

#include "protocol/base/bytes.h"

bool is_bitcode(Bytes data);
/* The major version of the LLVM that wrote it, or 0 if it names none. */
unsigned bitcode_llvm_version(Bytes data);
