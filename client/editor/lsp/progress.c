#include "client/editor/lsp/progress.h"

#include <stdio.h>

#define LONG_USEC 500000

static cJSON *with_token(const Document *document) {
    cJSON *params = cJSON_CreateObject();

    json_set(params, "token", document->progress_token);
    return params;
}

int progress_advance(Document *document, int timeout_ms) {
    static unsigned count;
    uint64_t due = document->current.started + LONG_USEC;

    if (!document->current.started || document->progress != PROGRESS_NONE)
        return timeout_ms;
    if (now_usec() < due)
        return timeout_until(timeout_ms, due);

    (void)snprintf(document->progress_token, sizeof document->progress_token, "nvvmc-%u", count++);
    document->progress = PROGRESS_ASKED;
    rpc_call(document->progress_token, "window/workDoneProgress/create", with_token(document));
    return timeout_ms;
}

void progress_begin(Document *document) {
    if (document->progress != PROGRESS_ASKED)
        return;

    cJSON *params = with_token(document), *value = cJSON_AddObjectToObject(params, "value");
    json_set(value, "kind", "begin");
    json_set(value, "title", "Compiling for the GPU");
    json_set(value, "message", basename(document_path(document)));
    cJSON_AddTrueToObject(value, "cancellable");
    rpc_call(NULL, "$/progress", params);
    document->progress = PROGRESS_SHOWN;
}

void progress_end(Document *document) {
    ProgressState state = TAKE(document->progress, PROGRESS_NONE);

    if (state != PROGRESS_SHOWN)
        return;

    cJSON *params = with_token(document);
    json_set(cJSON_AddObjectToObject(params, "value"), "kind", "end");
    rpc_call(NULL, "$/progress", params);
}

Document *progress_find(const Workspace *workspace, const cJSON *token) {
    list_foreach (Document, document, &workspace->documents, link)
        if (document->progress != PROGRESS_NONE &&
            streq(document->progress_token, cJSON_GetStringValue(token) ?: ""))
            return document;
    return NULL;
}
