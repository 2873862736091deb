#pragma once

/*
 * The executor that runs jobs on a Remote Execution farm. It only ever helps: it takes a job that
 * is worth the trip, and any ending but a success tells the engine to run that job here. After a
 * failure of its own it takes nothing for a while, and then one job to try.
 */

#include <cjson/cJSON.h>

#include "daemon/executor/executor.h"

/* Reads the files that the settings name, but does not connect. Those settings must outlive it. */
int farm_new(Executor **executor, uv_loop_t *loop, const Config *config, Buffer *problem);
cJSON *farm_stats(const Executor *executor);

/* Blocks. -EHOSTUNREACH if the settings are sound, but the farm does not answer as it should. */
int farm_try(const FarmConfig *config, Buffer *problem);
