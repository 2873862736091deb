#pragma once

/*
 * PTX has no variadic calls. Their extra arguments travel in a buffer on the caller's stack, each
 * at its natural alignment, and the callee gets its address. vprintf() reads the same layout.
 */

#include "daemon/worker/ir/emit.h"

typedef struct VariadicArgument {
    Value value;
    Type pointee; /* if set, `value` points at the argument */
} VariadicArgument;

/*
 * Returns the address of a buffer with the arguments, or null without any. The calls of a function
 * share one buffer, which `buffer` keeps between them: NULL at first.
 */
Value emit_variadic_buffer(Unit *unit, Value *buffer, const VariadicArgument *arguments,
                           unsigned count);
