#pragma once

/*
 * Records are what a client computed itself, such as the launcher's manifests and host objects: any
 * bytes under any key. Nobody has checked them, so they live in their user's own domain whatever
 * the `sharing`, and under digests that no step's key can have.
 */

#include "daemon/server/connection.h"

CommandHandler records_get, records_put;
