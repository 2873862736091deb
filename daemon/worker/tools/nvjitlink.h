#pragma once

#include "daemon/worker/job.h"

/* Links the job's checked inputs with the toolkit's nvJitLink, which is loaded on first use. */
int nvjitlink_link(Job *job, bool lto, Bytes *cubin);
