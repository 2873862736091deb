#pragma once

/* What of cudafe++'s output, and of the host compiler's options, can change the host object. */

#include "client/launcher/session.h"

/*
 * A hash of the text without the device's function bodies, which stand in `#if 0`. Without
 * `with_lines`, it also leaves out on which lines the rest stands.
 */
const char *host_text_hash(Session *session, Bytes text, bool with_lines);

/* Whether they are known to put no line number and no folder's name into the object. */
bool host_text_is_placeless(Bytes text, bool is_clang);
bool host_options_are_placeless(Strings words);

/* The first with which the compiler makes or reads a file that is named after its output. */
const char *host_option_with_side_file(Strings words);
