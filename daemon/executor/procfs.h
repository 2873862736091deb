#pragma once

/* What /proc says of a worker. It answers from memory, so the loop may ask. */

#include "protocol/base/base.h"

/* In bytes, with its descendants. */
uint64_t process_resident_memory(pid_t pid);
bool process_has_children(pid_t pid);
