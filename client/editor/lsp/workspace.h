#pragma once

/*
 * The open documents, each with its analysis. An edit or a save makes stale all that read the file.
 * The figures are compared with those of the saved files, which take an analysis of their own only
 * if the user has typed ahead of the first.
 */

#include "client/editor/lsp/rpc.h"
#include "client/editor/tracker.h"
#include "protocol/base/list.h"

typedef enum ProgressState { PROGRESS_NONE, PROGRESS_ASKED, PROGRESS_SHOWN } ProgressState;

typedef struct Document {
    List link;
    Arena arena;
    const char *uri;
    Buffer text;
    double version;
    unsigned save_bit; /* how its files' saves are reported; shared when there are many */

    Tracker current, saved;
    Arena baseline_arena;
    const Kernels *baseline; /* of the last saved text that compiled; or NULL */

    ProgressState progress;
    char progress_token[32];
} Document;

/* What the editor has said that it can do. */
typedef struct Capabilities {
    bool progress, hint_refresh, lens_refresh, show_document;
} Capabilities;

typedef struct Workspace {
    Arena arena;
    AnalysisRequest settings;
    Capabilities capabilities;
    List documents;
    Saves saves;
    unsigned serial;
} Workspace;

static inline const char *document_path(const Document *document) {
    return document->current.path;
}

void workspace_deinit(Workspace *workspace);

/* By its URI. NULL unless it is open. */
Document *workspace_find(const Workspace *workspace, const char *uri);
/* NULL if the URI is not a file's. */
Document *workspace_open(Workspace *workspace, const char *uri);
void workspace_close(Workspace *workspace, Document *document);
/* Call it once an opened document has its text. */
void workspace_note_buffer(Workspace *workspace, const Document *document);
void workspace_note_edit(Workspace *workspace, const Document *edited);
void workspace_note_save(Workspace *workspace, const Document *saved);
/* Borrows the documents' text. */
Sources workspace_sources(const Workspace *workspace, Arena *arena);

/* Notices saves, starts what is due and publishes what has ended. Returns a timeout for poll(). */
int workspace_advance(Workspace *workspace);
/* Gives up its analysis until the next change. */
void workspace_cancel(Workspace *workspace, Document *document);
