#pragma once

/*
 * What the two drop-ins share. Each finds the real tool that its caller would have used, and asks
 * the daemon for that very tool's answer. Whenever the answer might differ, the real tool runs.
 *
 * Their searches chain functions that return a path or NULL, in arenas that may fail. A NULL
 * argument therefore means "not here", and gives NULL.
 */

#include "client/cleanup.h"
#include "protocol/base/arena.h"

/* As a shell's, for a command that cannot be run. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Whether any of these variables is set. The list ends with NULL. */
bool environment_has_any(const char *const *names);

/* The path made absolute, if a real tool is there. */
const char *real_tool(const char *path, Arena *arena);
const char *real_tool_in(const char *folder, const char *name, Arena *arena);

/* Whether the reply holds the tool's own verdict, good or bad, rather than the daemon's. */
bool reply_is_from_tool(const NvvmcReply *reply);
/* Before the real tool runs: says, once, what is wrong with the daemon, if anything is. */
void report_outage(const NvvmcReply *reply, const char *tool);
Bytes reply_output(const NvvmcReply *reply);
Bytes reply_log(const NvvmcReply *reply);

/* Replaces every `placeholder` in the text. */
void restore_name(Buffer *text, const char *placeholder, const char *name);
