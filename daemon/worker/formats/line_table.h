#pragma once

/*
 * ptxas looks at each source file that a line table names with no time, and writes the file's time
 * and size into the cubin. Those are in no key, so they must be in no result.
 */

#include "daemon/worker/job.h"

/* The PTX with a time for each such file that stops this, and that comes out as "unknown". */
Bytes ptx_with_file_times(Job *job, Bytes ptx);
/*
 * After a link: zeroes them in the cubin, if an input could hold code that we had no chance to
 * prepare in that way, as LTO-IR does, or a fatbin's PTX.
 */
void cubin_forget_file_times(Job *job, Bytes image);
