#pragma once

/* A forwarder is a function that only calls another with its own arguments. */

#include "daemon/worker/ir/unit.h"

/* Gives a declaration that body, and returns the call. Neither function may be variadic. */
LLVMValueRef forward_calls(Unit *unit, LLVMValueRef declaration, LLVMValueRef callee);
/* A new one without a name, with the callee's type, convention and attributes. */
LLVMValueRef add_forwarder(Unit *unit, LLVMValueRef callee);
