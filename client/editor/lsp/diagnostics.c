#include "client/editor/lsp/diagnostics.h"

#include "client/editor/lsp/text.h"

static cJSON *diagnostic_of(const Finding *finding, Sources *sources) {
    static const int severities[] = {
        [SEVERITY_ERROR] = 1, [SEVERITY_WARNING] = 2, [SEVERITY_NOTE] = 3};
    Bytes line = sources_line(sources, finding->file, finding->line);
    cJSON *diagnostic = cJSON_CreateObject();
    size_t start = finding->column - 1;

    cJSON_AddItemToObject(diagnostic, "range",
                          finding->column
                              ? range_in_line(finding->line, line, start, start + finding->length)
                              : range_of_line(finding->line, line));
    cJSON_AddNumberToObject(diagnostic, "severity", severities[finding->severity]);
    json_set(diagnostic, "source", finding->tool);
    json_set(diagnostic, "message", finding->message);
    return diagnostic;
}

static Findings findings_in(const Workspace *workspace, const char *path, Arena *arena) {
    Findings findings = {0};

    list_foreach (Document, document, &workspace->documents, link) {
        const Analysis *analysis = document->current.analysis;

        if (document->current.is_stale)
            continue;
        if (analysis->failure && streq(document_path(document), path))
            findings_add(&findings,
                         (Finding){SEVERITY_WARNING, "nvvmc", analysis->failure, path, 1}, arena);
        array_foreach (finding, &analysis->findings)
            if (streq(finding->file, path))
                findings_add(&findings, *finding, arena);
    }
    return findings;
}

static const Document *document_at(const Workspace *workspace, const char *path) {
    list_foreach (Document, document, &workspace->documents, link)
        if (streq(document_path(document), path))
            return document;
    return NULL;
}

/* A stale document gets its turn when its own analysis ends. */
static void publish_file(const Workspace *workspace, const char *path, const char *uri,
                         Sources *sources) {
    const Document *document = document_at(workspace, path);

    if (document && document->current.is_stale)
        return;

    Findings findings = findings_in(workspace, path, sources->arena);
    cJSON *params = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(params, "diagnostics");

    json_set(params, "uri", document ? document->uri : uri);
    if (document)
        cJSON_AddNumberToObject(params, "version", document->version);
    array_foreach (finding, &findings)
        cJSON_AddItemToArray(list, diagnostic_of(finding, sources));
    rpc_call(NULL, "textDocument/publishDiagnostics", params);
}

static void add_files(const Analysis *analysis, Strings *paths, Arena *arena) {
    if (analysis)
        array_foreach (finding, &analysis->findings)
            if (!strings_contain(paths, finding->file))
                *array_push(arena, paths) = finding->file;
}

void diagnostics_publish(const Workspace *workspace, const Document *document,
                         const Analysis *previous, const Analysis *next) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    Sources sources = workspace_sources(workspace, &arena);
    Strings paths = {0};

    *array_push(&arena, &paths) = document_path(document);
    add_files(previous, &paths, &arena);
    add_files(next, &paths, &arena);
    array_foreach (path, &paths)
        publish_file(workspace, *path,
                     path == paths.items ? document->uri : path_to_uri(*path, &arena), &sources);
}
