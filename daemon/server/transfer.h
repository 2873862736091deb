#pragma once

/* The disk tier as signed entries, out and in, under the remote tier's keys and namespaces. */

#include "daemon/server/connection.h"

CommandHandler transfer_export, transfer_import;
