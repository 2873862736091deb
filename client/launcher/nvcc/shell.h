#pragma once

#include "client/launcher/environment.h"

/*
 * Splits a command into words as /bin/sh would. False if it would do more than take away quotes and
 * put in $CICC_PATH.
 */
bool shell_split(const char *command, Environment environment, Strings *words, Arena *arena);
