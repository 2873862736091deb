#include "client/editor/lsp/workspace.h"

#include "client/editor/lsp/diagnostics.h"
#include "client/editor/lsp/progress.h"
#include "client/editor/lsp/text.h"

#define TYPING_PAUSE_USEC 100000
#define SAVING_PAUSE_USEC 30000
/* A front end can take a gigabyte, and one header can make every open file stale. */
#define MOST_RUNNING 2

static void document_free(Document *document) {
    list_unlink(&document->link);
    tracker_deinit(&document->current);
    tracker_deinit(&document->saved);
    buffer_deinit(&document->text);
    arena_deinit(&document->baseline_arena);
    arena_deinit(&document->arena);
    free(document);
}

void workspace_deinit(Workspace *workspace) {
    list_foreach (Document, document, &workspace->documents, link)
        document_free(document);
    saves_deinit(&workspace->saves);
    arena_deinit(&workspace->arena);
}

Document *workspace_find(const Workspace *workspace, const char *uri) {
    list_foreach (Document, document, &workspace->documents, link)
        if (uri && streq(document->uri, uri))
            return document;
    return NULL;
}

Document *workspace_open(Workspace *workspace, const char *uri) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *path = uri_to_path(uri, &arena);

    if (!path)
        return NULL;

    Document *document = calloc(1, sizeof *document);
    if (!document)
        die_of_memory();
    document->uri = arena_strdup(&arena, uri);
    document->current.path = document->saved.path = canonical_path(path, &arena);
    document->save_bit = 1U << workspace->serial++ % 32;
    document->arena = TAKE(arena, CLI_ARENA);
    tracker_invalidate(&document->current, 0);
    tracker_invalidate(&document->saved, 0);
    list_append(&workspace->documents, &document->link);
    return document;
}

static void invalidate(Document *document, uint64_t pause_usec) {
    progress_end(document);
    tracker_invalidate(&document->current, pause_usec);
}

static bool differs_from_its_file(const Document *document) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;

    return !bytes_equal(buffer_bytes(&document->text),
                        sources_text(&(Sources){&arena}, document_path(document)));
}

void workspace_note_edit(Workspace *workspace, const Document *edited) {
    list_foreach (Document, document, &workspace->documents, link)
        if (document == edited || tracker_depends_on(&document->current, document_path(edited)))
            invalidate(document, TYPING_PAUSE_USEC);
}

/* Opening or closing a buffer that equals its file changes nothing for the others. */
void workspace_note_buffer(Workspace *workspace, const Document *document) {
    if (differs_from_its_file(document))
        workspace_note_edit(workspace, document);
}

void workspace_close(Workspace *workspace, Document *document) {
    workspace_note_buffer(workspace, document);
    progress_end(document);
    list_unlink(&document->link);
    list_init(&document->link);
    diagnostics_publish(workspace, document, document->current.analysis, NULL);
    document_free(document);
}

Sources workspace_sources(const Workspace *workspace, Arena *arena) {
    Sources sources = {arena};

    list_foreach (Document, document, &workspace->documents, link)
        *array_push(arena, &sources.known) = (Source){
            document_path(document), BYTES(buffer_string(&document->text), document->text.size)};
    return sources;
}

static void invalidate_for_save(Document *document) {
    invalidate(document, SAVING_PAUSE_USEC);
    tracker_invalidate(&document->saved, SAVING_PAUSE_USEC);
    document->current.knows_command = false;
}

void workspace_note_save(Workspace *workspace, const Document *saved) {
    list_foreach (Document, document, &workspace->documents, link)
        if (tracker_depends_on(&document->current, document_path(saved)))
            invalidate_for_save(document);
}

static void notice_saves(Workspace *workspace) {
    unsigned saved = saves_collect(&workspace->saves);

    list_foreach (Document, document, &workspace->documents, link)
        if (saved & document->save_bit)
            invalidate_for_save(document);
}

/* Publishing. */

static void ask_for_refresh(const Workspace *workspace) {
    static unsigned count;
    const struct {
        bool is_wanted;
        const char *method;
    } refreshes[] = {{workspace->capabilities.hint_refresh, "workspace/inlayHint/refresh"},
                     {workspace->capabilities.lens_refresh, "workspace/codeLens/refresh"}};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;

    for (size_t i = 0; i < ARRAY_SIZE(refreshes); i++)
        if (refreshes[i].is_wanted)
            rpc_call(arena_printf(&arena, "refresh-%u", count++), refreshes[i].method, NULL);
}

static void take_baseline(Document *document, const Analysis *analysis) {
    if (analysis_succeeded(analysis))
        document->baseline = analysis_keep_figures(analysis, &document->baseline_arena);
    analysis_free(tracker_give_up(&document->saved));
}

static void publish(Workspace *workspace, Document *document, const Analysis *previous) {
    const Analysis *analysis = document->current.analysis;
    const char *failure = analysis->failure;

    progress_end(document);
    if (failure && !(previous && previous->failure && streq(previous->failure, failure)))
        rpc_show(MESSAGE_ERROR, failure);
    if (!failure && !analysis->has_unsaved_text)
        take_baseline(document, analysis);
    diagnostics_publish(workspace, document, previous, analysis);
    ask_for_refresh(workspace);
}

static void reap(Workspace *workspace, Document *document) {
    Analysis *previous;

    if (tracker_reap(&document->current, &previous)) {
        /* Without a watch, the editor's word of a save has to do. */
        (void)tracker_watch(&document->current, &workspace->saves, document->save_bit,
                            &workspace->arena);
        publish(workspace, document, previous);
        analysis_free(previous);
    }
    if (tracker_reap(&document->saved, &previous)) {
        take_baseline(document, document->saved.analysis);
        analysis_free(previous);
        ask_for_refresh(workspace);
    }
}

void workspace_cancel(Workspace *workspace, Document *document) {
    Analysis *previous = tracker_give_up(&document->current);

    progress_end(document);
    diagnostics_publish(workspace, document, previous, document->current.analysis);
    ask_for_refresh(workspace);
    analysis_free(previous);
}

/* Starting. */

/* The one that was changed last, since that is where the user looks. */
static Document *next_to_start(const Workspace *workspace) {
    Document *next = NULL;
    unsigned running = 0;

    list_foreach (Document, document, &workspace->documents, link) {
        running += document->current.started != 0;
        if (tracker_is_waiting(&document->current) &&
            (!next || document->current.due > next->current.due))
            next = document;
    }
    return running < MOST_RUNNING ? next : NULL;
}

static void start(Workspace *workspace, Document *document) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    AnalysisRequest request = workspace->settings;

    request.buffers = workspace_sources(workspace, &arena);
    request.priority = PRIORITY_INTERACTIVE;
    tracker_start(&document->current, request);
}

/* One at a time, and only when nothing else runs. */
static void start_baseline(Workspace *workspace) {
    Document *next = NULL;

    list_foreach (Document, document, &workspace->documents, link) {
        if (document->current.is_stale || document->saved.started)
            return;
        if (document->saved.is_stale && document->current.analysis->kernels.count > 0)
            next = document;
    }
    if (next)
        tracker_start(&next->saved, workspace->settings);
}

int workspace_advance(Workspace *workspace) {
    int timeout_ms = saves_timeout(&workspace->saves);
    Document *next;

    notice_saves(workspace);
    list_foreach (Document, document, &workspace->documents, link)
        reap(workspace, document);
    while ((next = next_to_start(workspace)) && now_usec() >= next->current.due)
        start(workspace, next);
    start_baseline(workspace);

    list_foreach (Document, document, &workspace->documents, link) {
        if (workspace->capabilities.progress)
            timeout_ms = progress_advance(document, timeout_ms);
        /* A failure to start sends no SIGCHLD. */
        if (document->current.started && !document->current.subprocess.pid)
            timeout_ms = 0;
    }
    return next ? timeout_until(timeout_ms, next->current.due) : timeout_ms;
}
