#pragma once

/* A file's diagnostics are what the up-to-date analyses of all documents have found in it. */

#include "client/editor/lsp/workspace.h"

/* For the document, and for each file in which either analysis, if given, has a finding. */
void diagnostics_publish(const Workspace *workspace, const Document *document,
                         const Analysis *previous, const Analysis *next);
