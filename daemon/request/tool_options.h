#pragma once

/* Which of the tools' own options may reach them. */

#include "protocol/message.h"

/* An undocumented libNVVM option outlives its compile, so the worker has to end with the job. */
const char *first_undocumented_option(const Strings *nvvm_options);

/* Whether the parts of a module can each be given the request's options in place of the whole. */
bool options_suit_parts(const CompileRequest *request);

/* Returns why the options are refused and sets `status`, or returns NULL. */
const char *options_check(const CompileRequest *request, bool shared, Status *status, Arena *arena);
