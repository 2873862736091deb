#pragma once

/* cudafe++, cicc, ptxas and fatbinary, as steps in the daemon. */

#include "client/launcher/nvcc/unit.h"

/* Finds the programs that nvcc would run, and how to name them to the daemon. */
int device_find_tools(NvccUnit *unit);
/* For --frandom-seed, or NULL if it is not for us to give one. */
const char *device_choose_seed(const NvccUnit *unit);

/* Takes an action that has its files, and an NvccCommand as its context. */
int device_set_up(Action *action);
/* The command that such an action runs. */
const NvccCommand *device_command(const Action *action);
