#pragma once

/* Shows an analysis that takes long, with a button that cancels it. */

#include "client/editor/lsp/workspace.h"

/* Asks the editor for a token once it is time. Returns the timeout, shortened to that time. */
int progress_advance(Document *document, int timeout_ms);
/* The editor has accepted the token, which was also the request's id. */
void progress_begin(Document *document);
void progress_end(Document *document);
/* The document whose token it is, or NULL. */
Document *progress_find(const Workspace *workspace, const cJSON *token);
