#pragma once

/* The toolkit's programs, as the daemon runs them for a compiler. */

#include "client/launcher/dependencies.h"

/* Sets the fields of a request that name these tools, and has the result depend on them. */
int tools_select(Dependencies *dependencies, ToolFiles files, CompileRequest *request);

/* A request's `sources`: ptxas notes the time and size of each file that the PTX names. */
const char *ptx_describe_sources(Session *session, Bytes ptx);
