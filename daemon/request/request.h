#pragma once

/* A compile request, from its frame to its reply: decode, check, hash, choose a toolkit, plan. */

#include "daemon/server/connection.h"

CommandHandler request_handle;
