/*
 * nvvmc lsp: the Language Server Protocol's life cycle, and one loop that never waits for a
 * compiler. Each message goes to its row in a table, or to queries.c.
 */

#include <poll.h>

#include "client/cli/arguments.h"
#include "client/editor/lsp/annotations.h"
#include "client/editor/lsp/progress.h"
#include "client/editor/lsp/queries.h"
#include "client/editor/lsp/text.h"
#include "protocol/arch.h"

/* Changes come as ranges. */
#define DESCRIPTION                                                                                \
    "{\"serverInfo\":{\"name\":\"nvvmc\",\"version\":\"" NVVMD_VERSION "\"},\"capabilities\":{"    \
    "\"positionEncoding\":\"utf-16\","                                                             \
    "\"textDocumentSync\":{\"openClose\":true,\"change\":2,\"save\":true},"                        \
    "\"hoverProvider\":true,\"inlayHintProvider\":true,\"codeLensProvider\":{},"                   \
    "\"codeActionProvider\":true,"                                                                 \
    "\"executeCommandProvider\":{\"commands\":[\"" LISTING_COMMAND "\"]}}}"

typedef enum Phase { PHASE_NEW, PHASE_SERVING, PHASE_SHUT_DOWN } Phase;

typedef struct Server {
    Workspace workspace;
    Queries queries;
    RpcInput input;
    int signals;
    Phase phase;
    bool must_exit;
} Server;

static void server_deinit(Server *server) {
    queries_deinit(&server->queries);
    workspace_deinit(&server->workspace);
    buffer_deinit(&server->input.bytes);
    closep(&server->signals);
}

/* Notifications. They have no answer, so each returns NULL or what is wrong with it. */

static const char *uri_in(const cJSON *params) {
    return cJSON_GetStringValue(json_at(params, "textDocument.uri"));
}

static const char *did_close(Server *server, const cJSON *params) {
    Document *document = workspace_find(&server->workspace, uri_in(params));

    if (document) {
        queries_void(&server->queries, document);
        workspace_close(&server->workspace, document);
    }
    return NULL;
}

/* A buffer that is no file is left alone. */
static const char *did_open(Server *server, const cJSON *params) {
    const cJSON *item = json_at(params, "textDocument");

    if (!uri_in(params) || !cJSON_IsString(json_at(item, "text")))
        return "it lacks a URI or a text";
    did_close(server, params);

    Document *document = workspace_open(&server->workspace, uri_in(params));
    if (document) {
        buffer_add_string(&document->text, json_at(item, "text")->valuestring);
        document->version = json_number(item, "version");
        workspace_note_buffer(&server->workspace, document);
    }
    return NULL;
}

static const char *did_change(Server *server, const cJSON *params) {
    Document *document = workspace_find(&server->workspace, uri_in(params));
    const cJSON *changes = json_at(params, "contentChanges"), *change;

    if (!uri_in(params) || !cJSON_IsArray(changes))
        return "it lacks a URI or its changes";
    if (!document)
        return NULL;

    queries_void(&server->queries, document);
    workspace_note_edit(&server->workspace, document);
    document->version = json_number(json_at(params, "textDocument"), "version");
    cJSON_ArrayForEach (change, changes)
        if (!text_change(&document->text, change))
            return "a change has no text or no valid range; open the file again";
    return NULL;
}

static const char *did_save(Server *server, const cJSON *params) {
    const Document *document = workspace_find(&server->workspace, uri_in(params));

    if (document)
        workspace_note_save(&server->workspace, document);
    return NULL;
}

static const char *cancel_request(Server *server, const cJSON *params) {
    queries_cancel(&server->queries, json_at(params, "id"));
    return NULL;
}

static const char *cancel_progress(Server *server, const cJSON *params) {
    Document *document = progress_find(&server->workspace, json_at(params, "token"));

    if (document)
        workspace_cancel(&server->workspace, document);
    return NULL;
}

static const struct {
    const char *method;
    const char *(*handle)(Server *server, const cJSON *params);
} notifications[] = {
    {"textDocument/didOpen", did_open},  {"textDocument/didChange", did_change},
    {"textDocument/didSave", did_save},  {"textDocument/didClose", did_close},
    {"$/cancelRequest", cancel_request}, {"window/workDoneProgress/cancel", cancel_progress},
};

static void handle_notification(Server *server, const char *method, const cJSON *params) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *problem = NULL;

    server->must_exit |= streq(method, "exit");
    for (size_t i = 0; server->phase == PHASE_SERVING && i < ARRAY_SIZE(notifications); i++)
        if (streq(notifications[i].method, method))
            problem = notifications[i].handle(server, params);
    if (problem)
        rpc_show(MESSAGE_ERROR, arena_printf(&arena, "%s is malformed: %s", method, problem));
}

/* Requests. */

static void initialize(Server *server, const cJSON *id, const cJSON *params) {
    const cJSON *client = json_at(params, "capabilities");

    server->workspace.capabilities = (Capabilities){
        .progress = cJSON_IsTrue(json_at(client, "window.workDoneProgress")),
        .hint_refresh = cJSON_IsTrue(json_at(client, "workspace.inlayHint.refreshSupport")),
        .lens_refresh = cJSON_IsTrue(json_at(client, "workspace.codeLens.refreshSupport")),
        .show_document = cJSON_IsTrue(json_at(client, "window.showDocument.support")),
    };
    server->phase = PHASE_SERVING;
    rpc_respond(id, cJSON_Parse(DESCRIPTION));
}

static void shut_down(Server *server, const cJSON *id) {
    queries_void(&server->queries, NULL);
    list_foreach (Document, document, &server->workspace.documents, link)
        workspace_close(&server->workspace, document);
    server->phase = PHASE_SHUT_DOWN;
    rpc_respond(id, NULL);
}

static void handle_request(Server *server, const char *method, const cJSON *id,
                           const cJSON *params) {
    if (server->phase == PHASE_NEW && streq(method, "initialize"))
        initialize(server, id, params);
    else if (server->phase == PHASE_NEW)
        rpc_refuse(id, RPC_NOT_INITIALIZED, "initialize has to come first");
    else if (server->phase == PHASE_SHUT_DOWN || streq(method, "initialize"))
        rpc_refuse(id, RPC_INVALID_REQUEST, "it is too late for %s", method);
    else if (streq(method, "shutdown"))
        shut_down(server, id);
    else if (!queries_add(&server->queries, method, id, params))
        rpc_refuse(id, RPC_METHOD_NOT_FOUND, "there is no method %s", method);
}

static void handle_message(Server *server, const cJSON *message) {
    const char *method = cJSON_GetStringValue(json_member(message, "method"));
    const cJSON *id = json_member(message, "id"), *params = json_member(message, "params");
    bool has_id = cJSON_IsNumber(id) || cJSON_IsString(id);
    Document *asking = progress_find(&server->workspace, id);

    if (method && has_id)
        handle_request(server, method, id, params);
    else if (method && !id)
        handle_notification(server, method, params);
    else if (!json_member(message, "result") && !json_member(message, "error"))
        rpc_refuse(has_id ? id : NULL, RPC_INVALID_REQUEST, "a request needs a method and an id");
    else if (asking && !json_member(message, "error"))
        progress_begin(asking);
}

/* The loop. */

static void take_input(Server *server) {
    server->must_exit |= !rpc_read(&server->input);
    for (cJSON *message; !server->must_exit && (message = rpc_next(&server->input));) {
        handle_message(server, message);
        cJSON_Delete(message);
    }
}

/* What has been typed is read before any result is given, since it may make that stale. */
static void serve(Server *server) {
    struct pollfd fds[] = {
        {STDIN_FILENO, POLLIN}, {server->signals, POLLIN}, {server->workspace.saves.fd, POLLIN}};
    int timeout_ms = -1;

    while (!server->must_exit) {
        if (poll(fds, ARRAY_SIZE(fds), timeout_ms) > 0 && fds[0].revents)
            take_input(server);
        server->must_exit |= take_signals(server->signals);
        timeout_ms = workspace_advance(&server->workspace);
        queries_advance(&server->queries);
    }
}

static int configure(Workspace *workspace, int argc, char **argv) {
    enum { ARCH, DATABASE, STDIO, OPTION_COUNT };
    static const Option options[] = {
        [ARCH] = {{"-a", "--arch"}, "ARCH", "the architecture, whatever a file's command says"},
        [DATABASE] = {{"--compile-commands-dir"}, "FOLDER", "where compile_commands.json is"},
        [STDIO] = {{"--stdio"}}, /* some editors add it */
    };
    static const Usage usage = {
        "[OPTION]...",
        "A language server on standard input and output. It shows each CUDA kernel's registers,\n"
        "spills, occupancy and SASS as it is typed.",
        options, OPTION_COUNT};
    const char *values[OPTION_COUNT] = {0};
    AnalysisRequest *settings = &workspace->settings;
    Arena *arena = &workspace->arena;
    Arch arch = {0};

    int code = arguments_parse(&usage, argc, argv, values, arena);
    if (code != EXIT_DONE)
        return code;
    if (values[ARCH] && arch_parse(&arch, values[ARCH]) < 0)
        return complain(EXIT_USAGE, "unknown architecture %s", values[ARCH]);

    settings->arch = values[ARCH] ? (ArchChoice){arena_strdup(arena, arch.name)}
                                  : (ArchChoice){.native = native_arch(arena)};
    settings->database_folder = values[DATABASE] ? canonical_path(values[DATABASE], arena) : NULL;
    return EXIT_DONE;
}

int lsp_main(int argc, char **argv) {
    _cleanup_(server_deinit) Server server = {.workspace = {CLI_ARENA, .saves.fd = -1},
                                              .queries = {&server.workspace},
                                              .signals = open_signals()};

    list_init(&server.workspace.documents);
    list_init(&server.queries.waiting);
    int code = configure(&server.workspace, argc, argv);
    if (code != EXIT_DONE)
        return code;

    int r = server.signals < 0 ? server.signals : saves_init(&server.workspace.saves);
    if (r < 0)
        return complain(EXIT_SERVICE, "cannot serve: %s", strerror(-r));

    serve(&server);
    /* The protocol asks for 1 after an exit that no shutdown came before. */
    return server.phase == PHASE_SHUT_DOWN ? EXIT_DONE : EXIT_REFUSED;
}
