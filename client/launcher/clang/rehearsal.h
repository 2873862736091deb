#pragma once

/*
 * The commands that clang's driver runs for a command line. `clang -###` would print other ones:
 * the id of a compilation unit, which is in the names of static kernels, hashes every argument. So
 * the driver runs as given and logs its commands, and the tracer keeps them from running.
 *
 * It has a manifest, so it is seldom done.
 */

#include "client/launcher/words.h"

typedef struct Rehearsal {
    Bytes messages;          /* the driver's own */
    ARRAY(Strings) commands; /* a temporary file in them has lost the random part of its name */
} Rehearsal;

int clang_rehearse(Session *session, Strings words, Rehearsal *rehearsal);
