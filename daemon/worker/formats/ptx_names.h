#pragma once

#include "daemon/worker/job.h"

/* Ends the name that disguise_clashing_names() gives a symbol. */
#define DISGUISE "$__nvvmd_symbol"

/* Gives each such symbol its own name back. The back end's equal name yields. */
Bytes restore_clashing_names(Job *job, Bytes ptx);
