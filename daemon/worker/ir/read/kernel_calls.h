#pragma once

#include "daemon/worker/ir/unit.h"

/*
 * In OpenCL a kernel may call another. Up to version 20 clang wrote just that, which LLVM now
 * refuses. As in later clangs, the callee becomes a function, and a new kernel calls it too.
 */
void separate_called_kernels(Unit *unit, LLVMModuleRef module);
