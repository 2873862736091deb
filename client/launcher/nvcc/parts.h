#pragma once

/* --split. The daemon compiles by parts, and the launcher only hands cicc's on to ptxas. */

#include "client/launcher/nvcc/unit.h"

void parts_ask_for(const Action *action, const NvccCommand *command, CompileRequest *request);
/* Keeps the reply's parts with their PTX. Returns how many of its blobs come before them. */
size_t parts_take(Action *action, const NvccCommand *command);
