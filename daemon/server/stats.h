#pragma once

/* The daemon's figures, as docs/protocol.md lists them. */

#include "daemon/daemon.h"
#include "daemon/server/user.h"

/* One user's, or with NULL the whole daemon's and every user's. */
cJSON *stats_collect(Daemon *daemon, const User *only);
/* Made from the JSON, so that the two cannot disagree. */
void stats_to_prometheus(const cJSON *stats, Buffer *text);
