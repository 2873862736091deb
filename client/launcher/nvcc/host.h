#pragma once

/*
 * The host compiler, with a manifest of its own. It is given an empty fatbin, so it waits neither
 * for ptxas nor for other architectures, and an edit of device code leaves its key as it was. The
 * real fatbin is put into the object afterwards.
 */

#include "client/launcher/nvcc/unit.h"

/* Takes the graph's last action, which has its files, and an NvccCommand as its context. */
int host_set_up(Action *action);
