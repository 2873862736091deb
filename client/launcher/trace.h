#pragma once

/* Turns what the tracer saw a command do into dependencies. */

#include "client/launcher/dependencies.h"

/*
 * `witness` is the end of a path that the command must have read. If the trace lacks it, the tracer
 * did not get into the program, as with a static one, and the result is uncheckable.
 *
 * Declines if the command has left another file behind than `output`, in the temporary folder.
 */
int trace_collect(Dependencies *dependencies, Bytes trace, const char *witness, const char *output);
