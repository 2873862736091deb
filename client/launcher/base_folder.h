#pragma once

/*
 * With a base folder, paths below it are made relative to the working directory. Two checkouts then
 * have the same commands and the same preprocessed text, and so the same keys.
 */

#include "client/launcher/session.h"

/* What follows the base folder in the path, which is empty or has a slash first. Else NULL. */
const char *base_folder_rest(Session *session, const char *path);
/* The path as it is, unless it and the working directory both lie below the base folder. */
const char *base_folder_relative(Session *session, const char *path);
