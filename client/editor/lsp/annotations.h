#pragma once

/* What stands beside each kernel's line. Each takes a request's parameters and gives its result. */

#include "client/editor/lsp/workspace.h"

/* Its arguments are a document's URI and a position in a kernel's first line. */
#define LISTING_COMMAND "nvvmc.listing"

cJSON *inlay_hints(const Document *document, const cJSON *params);
cJSON *code_lenses(const Document *document, const cJSON *params);
/* The lens's command, for the kernel above the cursor, since not every editor has lenses. */
cJSON *code_actions(const Document *document, const cJSON *params);
