#pragma once

/*
 * cicc writes its working directory into debug info and IR, and colours its messages on a terminal.
 * ptxas notes the time and size of the sources. They have options for none of this, and a worker
 * has none of it. So a library is preloaded that answers as the client's machine would, from $PWD
 * and the variables below.
 */

#define CONTEXT_TERMINAL "NVVMD_TERMINAL"
#define CONTEXT_SOURCES "NVVMD_SOURCES" /* lines of MTIME SIZE PATH */
