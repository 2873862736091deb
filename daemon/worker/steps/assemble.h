#pragma once

#include "daemon/worker/job.h"

/* Turns a PTX input into a relocatable cubin of the same name, for a link. */
int assemble_for_link(Job *job, Input *input);
