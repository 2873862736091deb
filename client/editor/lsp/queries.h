#pragma once

/*
 * Requests about a document. Each waits until the analysis is up to date, so that no answer is ever
 * about older text, and an edit in the meantime voids it.
 */

#include "client/editor/lsp/workspace.h"

typedef struct Queries {
    Workspace *workspace;
    List waiting;
    char *folder; /* for listings; NULL until there is one */
} Queries;

void queries_deinit(Queries *queries);

/* False if the method is not such a request. Else it will be answered. */
bool queries_add(Queries *queries, const char *method, const cJSON *id, const cJSON *params);
void queries_cancel(Queries *queries, const cJSON *id);
/* With NULL, those of every document. */
void queries_void(Queries *queries, const Document *document);
/* Answers all that can be. */
void queries_advance(Queries *queries);
