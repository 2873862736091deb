#pragma once

/*
 * NVIDIA's linkers skip code that is not relocatable without a word, and crash or hang on a file
 * that is cut off. So each input is looked at first, and a bad one fails the job by its name.
 */

#include "daemon/worker/job.h"

/* Also settles the kind of each, and trims PTX and ends it with a NUL that its size leaves out. */
int link_inputs_check(Job *job);
/* Fails the job for an input that a linker turned down without saying why. */
int link_input_refuse(Job *job, const Input *input, const char *arch);
