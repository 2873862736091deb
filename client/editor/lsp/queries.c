#include "client/editor/lsp/queries.h"

#include <inttypes.h>

#include "client/editor/lsp/annotations.h"
#include "client/editor/lsp/machine_code.h"
#include "client/editor/lsp/text.h"
#include "protocol/base/io.h"

/* Each may hold a subprocess. */
#define MOST_WAITING 64

typedef struct Query Query;

/* It has `answer`, or the other two. */
typedef struct Method {
    const char *name;
    cJSON *(*answer)(const Document *document, const cJSON *params);
    void (*print)(void *code_query);
    void (*respond)(Queries *queries, const Query *query, Bytes printed);
} Method;

struct Query {
    List link;
    const Method *method;
    cJSON *id, *params;
    CodeQuery about;
    Subprocess subprocess;
};

static void respond_to_hover(Queries *queries, const Query *query, Bytes printed) {
    cJSON *hover = printed.size > 0 ? cJSON_CreateObject() : NULL;

    (void)queries;
    if (hover) {
        cJSON *contents = cJSON_AddObjectToObject(hover, "contents");

        json_set(contents, "kind", "markdown");
        json_add_text(contents, "value", printed);
    }
    rpc_respond(query->id, hover);
}

static int make_folder(Queries *queries) {
    const char *parent = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";
    Arena *arena = &queries->workspace->arena;

    if (!queries->folder)
        queries->folder =
            mkdtemp(arena_printf(arena, "%s/nvvmc-listings-XXXXXX", canonical_path(parent, arena)));
    return queries->folder ? 0 : -errno;
}

static void show_listing(const Queries *queries, const char *path, const char *uri, Arena *arena) {
    static unsigned count;

    if (queries->workspace->capabilities.show_document) {
        cJSON *params = cJSON_CreateObject();

        json_set(params, "uri", uri);
        cJSON_AddTrueToObject(params, "takeFocus");
        rpc_call(arena_printf(arena, "show-%u", count++), "window/showDocument", params);
    } else {
        rpc_show(MESSAGE_INFO, arena_printf(arena, "the listing is in %s", path));
    }
}

static void respond_with_listing(Queries *queries, const Query *query, Bytes printed) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;

    if (printed.size == 0) {
        rpc_refuse(query->id, RPC_FAILED, "no compiled kernel starts on that line");
        return;
    }

    int r = make_folder(queries);
    const char *path =
        arena_printf(&arena, "%s/%s.%" PRIu64 ".s", queries->folder ?: "",
                     basename(document_path(query->about.document)), query->about.line);
    r = r ?: write_file_atomically(path, printed, 0400);
    if (r < 0) {
        rpc_refuse(query->id, RPC_FAILED, "cannot write the listing: %s", strerror(-r));
        return;
    }
    show_listing(queries, path, path_to_uri(path, &arena), &arena);
    rpc_respond(query->id, cJSON_CreateString(path_to_uri(path, &arena)));
}

static const Method methods[] = {
    {"textDocument/inlayHint", inlay_hints},
    {"textDocument/codeLens", code_lenses},
    {"textDocument/codeAction", code_actions},
    {"textDocument/hover", NULL, print_hover, respond_to_hover},
    {"workspace/executeCommand", NULL, print_listing, respond_with_listing},
};

static void query_free(Query *query) {
    subprocess_abandon(&query->subprocess);
    list_unlink(&query->link);
    cJSON_Delete(query->id);
    cJSON_Delete(query->params);
    free(query);
}

static void refuse(Query *query, RpcError code, const char *message) {
    rpc_refuse(query->id, code, "%s", message);
    query_free(query);
}

void queries_deinit(Queries *queries) {
    list_foreach (Query, query, &queries->waiting, link)
        query_free(query);
    if (queries->folder)
        remove_tree(queries->folder);
}

/* Returns NULL, or what is wrong. */
static const char *read_subject(Query *query) {
    const cJSON *params = query->params, *arguments = json_at(params, "arguments");
    const cJSON *uri = json_at(params, "textDocument.uri"), *position = json_at(params, "position");

    if (query->method->print == print_listing) {
        if (!streq(cJSON_GetStringValue(json_at(params, "command")) ?: "", LISTING_COMMAND))
            return "the only command is " LISTING_COMMAND;
        uri = cJSON_GetArrayItem(arguments, 0);
        position = cJSON_GetArrayItem(arguments, 1);
    }
    query->about.document = workspace_find(query->about.workspace, cJSON_GetStringValue(uri));
    query->about.line = position_line(position);
    if (!query->about.document)
        return "the request names no open file";
    return query->method->print && !query->about.line ? "the request has no valid position" : NULL;
}

static void make_room(Queries *queries) {
    size_t count = 0;

    list_foreach (Query, query, &queries->waiting, link)
        count++;
    if (count >= MOST_WAITING)
        refuse(container_of(queries->waiting.next, Query, link), RPC_CANCELLED,
               "too many requests are waiting");
}

bool queries_add(Queries *queries, const char *method, const cJSON *id, const cJSON *params) {
    const Method *known = methods;

    while (!streq(known->name, method))
        if (++known == methods + ARRAY_SIZE(methods))
            return false;

    Query *query = malloc(sizeof *query);
    if (!query)
        die_of_memory();
    *query = (Query){.method = known,
                     cJSON_Duplicate(id, true),
                     cJSON_Duplicate(params, true),
                     .about.workspace = queries->workspace};
    make_room(queries);
    list_append(&queries->waiting, &query->link);

    const char *problem = read_subject(query);
    if (problem)
        refuse(query, RPC_INVALID_PARAMS, problem);
    return true;
}

void queries_cancel(Queries *queries, const cJSON *id) {
    list_foreach (Query, query, &queries->waiting, link)
        if (cJSON_Compare(query->id, id, true))
            refuse(query, RPC_CANCELLED, "cancelled");
}

void queries_void(Queries *queries, const Document *document) {
    list_foreach (Query, query, &queries->waiting, link)
        if (!document || query->about.document == document)
            refuse(query, RPC_CONTENT_MODIFIED, "the file has changed");
}

static void advance_printing(Queries *queries, Query *query) {
    _cleanup_(buffer_deinit) Buffer printed = {0};
    int status;

    if (!query->subprocess.pid &&
        subprocess_fork(&query->subprocess, query->method->print, &query->about) < 0) {
        refuse(query, RPC_FAILED, "cannot start a process");
    } else if (!subprocess_reap(&query->subprocess, &status, &printed)) {
        return;
    } else if (status != 0) {
        refuse(query, RPC_FAILED, "the listing did not finish");
    } else {
        query->method->respond(queries, query, buffer_bytes(&printed));
        query_free(query);
    }
}

void queries_advance(Queries *queries) {
    list_foreach (Query, query, &queries->waiting, link) {
        const Document *document = query->about.document;

        if (document->current.is_stale) {
            subprocess_abandon(&query->subprocess);
        } else if (query->method->print) {
            advance_printing(queries, query);
        } else {
            rpc_respond(query->id, query->method->answer(document, query->params));
            query_free(query);
        }
    }
}
