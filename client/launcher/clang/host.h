#pragma once

/*
 * The host's cc1 does not wait for the device code. It embeds a placeholder, which is replaced in
 * the object.
 *
 * It has to parse the kernels too, so no text can be its key. The key is the IR that its front end
 * makes, in which the kernels are only stubs. That IR is never compiled: an object is always the
 * work of the driver's own command, which prints the IR on its way.
 */

#include "client/launcher/clang/unit.h"

/* The action is the graph's last, and its context is its ClangCommand. */
int clang_host_set_up(Action *action);
