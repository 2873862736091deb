#pragma once

#include "client/cli/build.h"

/* As nvvmc_compile(), but it names a slow step, and on a terminal shows a line while it waits. */
NvvmcReply *compile_with_progress(NvvmcClient *client, const Build *build);
