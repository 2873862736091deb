#pragma once

/* The requests that are about the daemon rather than about code. */

#include "daemon/server/connection.h"

CommandHandler control_hello, control_ping, control_stats, control_clear, control_verify_cache,
    control_reload, control_count;
