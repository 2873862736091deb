#pragma once

/*
 * nvcc reads its own command line, and --dryrun tells what it means. This is the little that
 * --dryrun does not show, from the arguments, their option files and NVCC_*PEND_FLAGS.
 */

#include "client/launcher/session.h"

typedef struct NvccArguments {
    bool names_output;
    const char *output_folder;
    const char *depfile_target;
    bool depfile_without_system, depfile_with_phony_targets;
    const char *threads;
    Strings without_threads; /* the command line: before CUDA 13, --dryrun fails with them */
} NvccArguments;

/* Declines an option with which nvcc does more than run its commands, or something else. */
int nvcc_arguments_read(NvccArguments *arguments, Session *session, Strings words);
