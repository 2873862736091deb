#pragma once

/*
 * The kernel report, read from the cubin itself: ptxas -v would tell the same, but it writes its
 * options into the cubin, and the linkers and the driver say less.
 */

#include "daemon/worker/formats/cubin.h"
#include "daemon/worker/job.h"

/* From sm_90 on, a kernel's shared memory starts with this much of the system's. */
#define RESERVED_SHARED_ARCH 90
#define RESERVED_SHARED_SIZE 1024

/* Makes what `tool` wrote the job's output, and reports its kernels. Fails if it is no cubin. */
int report_cubin(Job *job, const char *tool, Bytes image);
/* Among those reported, or NULL. */
Kernel *report_find_kernel(const Job *job, const char *name);

/* Before CUDA 13, a cubin does not mark its spills. Then only the log of ptxas -v has them. */
bool report_lacks_spills(Job *job, Bytes image);
void report_spills_from_log(Job *job, Bytes log);
