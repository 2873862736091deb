#pragma once

/* What `nvcc --dryrun` prints for a command line. It has a manifest, so it is seldom run. */

#include "client/launcher/session.h"
#include "client/launcher/words.h"

/*
 * nvcc's temporary files are called FOLDER/tmpxft_PID_THREAD-NUMBER_NAME. In the text, one
 * character stands for all before the dash: TEMPORARY_PATH with the folder, and this one without.
 */
#define TEMPORARY_NAME '\2'

/* In each command of the front end, before the name of the CUDA source. */
#define SOURCE_OPTION " --orig_src_file_name \""

int nvcc_dryrun(Session *session, Strings words, Bytes *text);
