#pragma once

/* What was hashed for a request, and how that differs from the user's last one of the same name. */

#include "daemon/daemon.h"
#include "daemon/server/user.h"

/* Appends each part's name and value, as strings that end in NUL. */
void explain_describe(Buffer *parts, const CompileRequest *request, const Artifacts *inputs,
                      const Toolkit *toolkit, ToolSet tools);
KeyParts explain_compare(Daemon *daemon, const User *user, const char *name, Bytes parts,
                         Arena *arena);
void explain_remember(Daemon *daemon, const User *user, const char *name, Bytes parts);
