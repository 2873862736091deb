#pragma once

/*
 * --split. cc1 stops at optimised bitcode, and the daemon compiles that by parts, as it does for
 * `nvvmc compile --split`. Where an option asks for more than IR can say, clang's own code stays.
 */

#include "client/launcher/clang/unit.h"

/* The action is the graph's last, and its context is a device's cc1. */
int clang_split_set_up(Action *action);
/* If this ptxas reads what the daemon compiles, makes it part of that request. */
bool clang_split_assembles(Action *action);
