#pragma once

#include "protocol/base/bytes.h"

/*
 * A file appears whole or not at all, also when a signal ends the program. A symbolic link is
 * followed and kept. A device, a FIFO or an open descriptor such as /dev/stdout is written into.
 */
int output_write(const char *path, Bytes content);
