#pragma once

/* Whether a compile request means anything, before any work is spent on it. */

#include "daemon/config/config.h"

/* Each of these sets the status and message of `refusal` if it fails. */

/* What the metadata alone can tell. Also names the inputs, and respells the architectures. */
int request_check(CompileRequest *request, const Config *config, CompileReply *refusal,
                  Arena *arena);
/* The rest, once the inputs' kinds are known. */
int request_check_inputs(CompileRequest *request, CompileReply *refusal, Arena *arena);
