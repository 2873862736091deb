#pragma once

/* cc1 and the packager are the user's programs, so they run here. */

#include "client/launcher/clang/unit.h"

/* Its context is a ClangCommand. Its outputs are the command's output, and its depfile if any. */
extern const ActionType clang_local_type;

/* The two halves of that type, for an action that runs `words` in the command's place. */
int clang_local_start(Action *action, Strings words);
int clang_local_conclude(Action *action, const ClangCommand *command, Dependencies *dependencies);

/* Adds an action that turns cc1's output into the file of that name. */
Action *clang_add_follower(Action *cc1, const ActionType *type, void *context, const char *label);
bool clang_local_is_cc1(const Action *action);
