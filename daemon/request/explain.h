#pragma once

/* What was hashed for a request, and how that differs from the user's last one of the same name. */

#include "daemon/plan/plan.h"
#include "daemon/server/server.h"

/* Appends the fields that went into the keys of the plan's steps, as engine/recipe.h has them. */
void explain_describe(Buffer *parts, const Plan *plan, const Artifacts *inputs);
/* Adds each step's own key, and whether it hit. */
void explain_add_steps(KeyParts *parts, const Plan *plan, Arena *arena);
KeyParts explain_compare(Server *server, const User *user, const char *name, Bytes parts,
                         Arena *arena);
void explain_remember(Server *server, const User *user, const char *name, Bytes parts);
