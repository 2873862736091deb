#pragma once

/*
 * Theoretical occupancy: the share of a multiprocessor's warps that a kernel's resources let it
 * fill, with no dynamic shared memory and the largest carve-out.
 */

#include "protocol/message.h"

/*
 * Sets the kernel's occupancy from its other figures. A block size of 0 becomes the one assumed.
 * Does nothing for an architecture (90 for sm_90) whose limits it does not know.
 */
void occupancy_calculate(Kernel *kernel, unsigned arch);
