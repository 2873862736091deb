#pragma once

/*
 * nvcc's front end writes its working directory into debug info and IR, and colours its messages on
 * a terminal. It has an option for neither, and a worker has neither. So a library is preloaded
 * that answers these two questions as the client's machine would, from $PWD and CONTEXT_TERMINAL.
 */

#define CONTEXT_TERMINAL "NVVMD_TERMINAL"
