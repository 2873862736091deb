#pragma once

/* Tells how a build went, to people and to programs. */

#include "client/cli/build.h"
#include "protocol/message.h"

/* The log, with diagnostics as file:line:column: severity: message, then why it failed. */
void report_messages(const Build *build, Buffer *text);
/* Such as "miss, nvvm back end, 3 parts, 120 ms". */
void report_summary(const Build *build, Buffer *text);
void report_key(const NvvmcReply *reply, Buffer *text);

/* NULL for NULL. */
const Kernels *kernels_of(const NvvmcReply *reply);
/* The same kernel among others, or NULL. Kernels seldom move, so `likely` is tried first. */
const Kernel *kernels_find(const Kernels *kernels, const Kernel *wanted, size_t likely);
/* A table, with each figure's change since `previous` if that is given. */
void report_kernels(const Kernels *kernels, const Kernels *previous, Buffer *text);
/* Adds those changes to the kernels' objects in the array. */
void report_changes(const Kernels *kernels, const Kernels *previous, cJSON *array);

/* All of the above as one object. The caller deletes it. */
cJSON *report_json(const Build *build, const NvvmcReply *previous);
