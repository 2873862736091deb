#pragma once

/*
 * What the last compile of a source to the same output leaves for the next, whatever its flags:
 *
 *   history := module-id-guess NUL key-of-its-manifest
 *
 * Nothing in a result depends on it.
 */

#include "client/launcher/nvcc/unit.h"

/* After a miss: sets the guess, and explains the miss. */
int history_load(NvccUnit *unit);
void history_store(const NvccUnit *unit);
