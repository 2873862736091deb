#pragma once

/* What the two kinds of `nvvmc watch` share: of IR, in watch.c, and of a CUDA source. */

#include "client/cli/options.h"

/* An editor's save is several events, and "save all" is several files. */
#define SETTLE_USEC 30000

/* An editor's problem matcher knows a round by its first and last lines, which start so. */
void add_stamp(Buffer *text, const char *event);

/* Returns an exit code. `signals` is from open_signals(). */
int watch_source(const Options *options, int signals);
