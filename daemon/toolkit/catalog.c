#include "daemon/toolkit/catalog.h"

#include "daemon/toolkit/notices.h"
#include "daemon/util/log.h"

/* Besides the configured ones. */
#define MOST_TOOLKITS 16
/* What kept one from loading may have been mended in a file that is not watched. */
#define RETRY_PROBLEM_AFTER_USEC 2000000

void catalog_init(Catalog *catalog, uv_loop_t *loop, const Config *config) {
    *catalog = (Catalog){.loop = loop, .config = config};
    list_init(&catalog->toolkits);
}

static void forget(Toolkit *toolkit) {
    list_unlink(&toolkit->link);
    toolkit_unref(toolkit);
}

void catalog_reset(Catalog *catalog, const Config *config) {
    catalog->config = config;
    list_foreach (Toolkit, toolkit, &catalog->toolkits, link)
        forget(toolkit);
}

static Toolkit *start_loading(Catalog *catalog, Toolkit *toolkit) {
    toolkit->file_timeout_ms = catalog->config->file_timeout_ms;
    list_append(&catalog->toolkits, &toolkit->link);
    toolkit_start_loading(toolkit, catalog->loop, catalog->config->cache_dir);
    return toolkit;
}

static bool is_outdated(Toolkit *toolkit) {
    if (!toolkit->checking && toolkit->problem &&
        now_usec() - toolkit->loaded_usec > RETRY_PROBLEM_AFTER_USEC)
        toolkit->stale = true;
    return toolkit->stale;
}

/* A tool that is installed later brings no notice. */
static bool lacks_a_tool(const Toolkit *toolkit) {
    for (Tool tool = 0; toolkit->root && tool < TOOL_COUNT; tool++)
        if (!toolkit_has(toolkit, tool))
            return true;
    return false;
}

/* NULL if the waiter has to wait for it. */
static Toolkit *once_checked(Catalog *catalog, Toolkit *toolkit, ToolkitWaiter *waiter) {
    notices_collect();
    if (toolkit_is_known_unchanged(toolkit, catalog->loop) && !lacks_a_tool(toolkit))
        return toolkit;
    return toolkit_await_check(toolkit, catalog->loop, waiter) ? toolkit : NULL;
}

static bool same_or_both_absent(const char *a, const char *b) {
    return a && b ? streq(a, b) : a == b;
}

static bool was_loaded_from(const Toolkit *toolkit, const char *root, const ToolFiles *chosen) {
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        if (!same_or_both_absent(toolkit->chosen_paths[tool], tool_files_path(chosen, tool)))
            return false;
    return same_or_both_absent(toolkit->root, root);
}

static Toolkit *find_or_load(Catalog *catalog, const NamedValue *place, const ToolFiles *chosen) {
    size_t count = 0;

    list_foreach (Toolkit, toolkit, &catalog->toolkits, link) {
        if (!was_loaded_from(toolkit, place->value, chosen)) {
            count++;
        } else if (!is_outdated(toolkit)) {
            list_unlink(&toolkit->link);
            list_append(&catalog->toolkits, &toolkit->link);
            return toolkit;
        } else {
            forget(toolkit);
        }
    }

    Toolkit *oldest = list_first(&catalog->toolkits, Toolkit, link);
    if (count >= catalog->config->toolkits.count + MOST_TOOLKITS && !oldest->loading)
        forget(oldest);
    return start_loading(catalog, toolkit_new(place->name, place->value, chosen));
}

Toolkit *catalog_configured(Catalog *catalog, size_t index, ToolkitWaiter *waiter) {
    const NamedValue *place = &catalog->config->toolkits.items[index];

    return once_checked(catalog, find_or_load(catalog, place, &(ToolFiles){0}), waiter);
}

Toolkit *catalog_by_id(Catalog *catalog, uint64_t id) {
    list_foreach (Toolkit, toolkit, &catalog->toolkits, link)
        if (toolkit->id == id)
            return toolkit;
    return NULL;
}

static bool is_either(const char *wanted, const char *a, const char *b) {
    return !wanted || (a && streq(wanted, a)) || (b && streq(wanted, b));
}

static bool has_these_tools(const Toolkit *toolkit, const ToolFiles *tools) {
    array_foreach (wanted, tools) {
        const WatchedFile *own = &toolkit->tools[wanted->tool];

        /* The same content is the same tool, wherever the client keeps it. */
        if (wanted->content ? !streq(wanted->content, own->file.content)
                            : !is_either(wanted->path, own->path, own->real_path))
            return false;
    }
    return true;
}

static bool is_asked_for(const Toolkit *toolkit, const char *name, const CompileRequest *request) {
    const char *real_root = toolkit->loading ? NULL : toolkit->real_root;

    if (!is_either(request->toolkit, toolkit->root, real_root) && !streq(request->toolkit, name))
        return false;
    return toolkit->loading ? request->tools.count == 0 : has_these_tools(toolkit, &request->tools);
}

static bool is_path(const char *toolkit) {
    return toolkit && toolkit[0] == '/';
}

static int choose_configured(Catalog *catalog, const CompileRequest *request, ToolkitWaiter *waiter,
                             Toolkit **toolkit) {
    const NamedValues *configured = &catalog->config->toolkits;

    for (size_t i = 0; i < configured->count; i++) {
        const char *name = configured->items[i].name;

        if (!is_path(request->toolkit) && !is_either(request->toolkit, name, NULL))
            continue;
        *toolkit = catalog_configured(catalog, i, waiter);
        if (!*toolkit)
            return -EAGAIN;
        if (is_asked_for(*toolkit, name, request))
            return 0;
    }
    return -ENOENT;
}

static int choose_any(Catalog *catalog, const CompileRequest *request, ToolkitWaiter *waiter,
                      Toolkit **toolkit) {
    const NamedValue by_path = {NULL, request->toolkit};
    const NamedValue *place = is_path(request->toolkit) ? &by_path : NULL;

    array_foreach (configured, &catalog->config->toolkits)
        if (!place && is_either(request->toolkit, configured->name, NULL))
            place = configured;
    if (!place)
        return -ENOENT;

    *toolkit = once_checked(catalog, find_or_load(catalog, place, &request->tools), waiter);
    if (!*toolkit)
        return -EAGAIN;
    return (*toolkit)->hung || has_these_tools(*toolkit, &request->tools) ? 0 : -ENOENT;
}

static const char *describe_offer(const Catalog *catalog, const CompileRequest *request,
                                  Arena *arena) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (request->toolkit)
        buffer_printf(&text, "this daemon does not offer the toolkit %s", request->toolkit);
    else
        buffer_add_string(&text, "this daemon offers no toolkit with the client's tools");
    buffer_add_string(&text, "; it has");
    array_foreach (place, &catalog->config->toolkits)
        buffer_printf(&text, " %s (%s)", place->name, place->value ?: "none found");
    return arena_strdup(arena, buffer_string(&text));
}

int catalog_choose(Catalog *catalog, const CompileRequest *request, ToolkitWaiter *waiter,
                   Toolkit **toolkit, CompileReply *refusal, Arena *arena) {
    int r = catalog->config->shared ? choose_configured(catalog, request, waiter, toolkit)
                                    : choose_any(catalog, request, waiter, toolkit);
    const char *problem = r == 0 ? toolkit_problem(*toolkit, arena) : NULL;

    if (r == -ENOENT)
        *refusal = (CompileReply){STATUS_UNKNOWN_TOOLKIT, describe_offer(catalog, request, arena)};
    else if (problem)
        *refusal = (CompileReply){STATUS_NO_TOOLKIT, problem};
    return problem ? -ENOENT : r;
}
