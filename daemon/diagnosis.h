#pragma once

/* What a configuration names, tried out: for `nvvmd --check` and `nvvmc doctor`. */

#include "daemon/config/config.h"

/* Blocks, for the store's time-out or for as long as a file takes. The texts live in the arena. */
void diagnose_config(const Config *config, Problems *problems, Arena *arena);

/* Prints the problems, and returns the exit status. The process may be another user afterwards. */
int diagnose_and_report(const Config *config, const Flags *flags);
