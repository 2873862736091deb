#pragma once

#include <limits.h>

#include "protocol/base/base.h"

/*
 * The path of the ptxas that execve(), or with `search` execvp(), would run for this file. NULL for
 * any other program. Safe after vfork().
 */
const char *ptxas_about_to_run(const char *file, bool search, char found[PATH_MAX]);
