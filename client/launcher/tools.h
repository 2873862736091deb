#pragma once

/* The toolkit's programs, as the daemon runs them for a compiler. */

#include "client/launcher/dependencies.h"

/* Sets the fields of a request that name these tools, and has the result depend on them. */
int tools_select(Dependencies *dependencies, ToolFiles files, CompileRequest *request);

/* As input for a ptxas that cannot see the user's sources. */
Bytes ptx_with_file_times(Session *session, Bytes ptx);
