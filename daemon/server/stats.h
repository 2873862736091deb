#pragma once

/* The daemon's figures, as docs/protocol.md lists them. */

#include "daemon/engine/user.h"
#include "daemon/server/server.h"

/* One user's, or with NULL the whole daemon's and every user's. */
cJSON *stats_collect(Server *server, const User *only);
/* Made from the JSON, so that the two cannot disagree. */
void stats_to_prometheus(const cJSON *stats, Buffer *text);
