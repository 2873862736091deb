#pragma once

#include "client/launcher/dependencies.h"

/*
 * gcc opens a source again, as a stream, to quote from it in a warning. This turns a dependency on
 * such a file into one on the lines that the messages show, so that other lines may change.
 */
void depend_on_quoted_lines(Dependencies *dependencies, Bytes messages);
