#pragma once

/* The small files of keys and secrets, as editors and `echo` leave them. */

#include "protocol/base/bytes.h"

/* Without the byte-order mark, and the space around it. On failure `problem` names `what`. */
int text_file_read(const char *path, const char *what, Buffer *storage, Bytes *text,
                   Buffer *problem);
Bytes text_trim(Bytes text);
