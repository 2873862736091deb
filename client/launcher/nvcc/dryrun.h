#pragma once

/* What `nvcc --dryrun` prints for a command line. It has a manifest, so it is seldom run. */

#include "client/launcher/nvcc/arguments.h"

/*
 * nvcc's temporary files are called FOLDER/tmpxft_PID_THREAD-NUMBER_NAME. In the text, one of these
 * characters stands for all before the dash: the first with the folder, the second without.
 */
#define TEMPORARY_PATH '\1'
#define TEMPORARY_NAME '\2'

/* In each command of the front end, before the name of the CUDA source. */
#define SOURCE_OPTION " --orig_src_file_name \""

int nvcc_dryrun(Session *session, const NvccArguments *arguments, Bytes *text);
