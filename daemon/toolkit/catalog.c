#include "daemon/toolkit/catalog.h"

#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* Besides the configured ones. */
#define MOST_TOOLKITS 16

typedef struct Load {
    Catalog *catalog;
    Toolkit *toolkit;
    const char *cache_folder;
} Load;

void catalog_init(Catalog *catalog, uv_loop_t *loop, const Config *config) {
    *catalog = (Catalog){.loop = loop, .config = config};
    list_init(&catalog->toolkits);
    list_init(&catalog->waiters);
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

static void load(void *context) {
    Load *self = context;

    toolkit_load(self->toolkit, self->cache_folder);
}

static void wake_waiters(Catalog *catalog) {
    /* A marker ends the round, since a waiter that is woken may wait again. */
    CatalogWaiter marker, *waiter;

    list_append(&catalog->waiters, &marker.link);
    while ((waiter = list_first(&catalog->waiters, CatalogWaiter, link)) != &marker) {
        list_unlink(&waiter->link);
        waiter->wake(waiter);
    }
    list_unlink(&marker.link);
}

static void on_loaded(void *context) {
    _cleanup_free_ Load *self = context;
    Toolkit *toolkit = self->toolkit;

    toolkit->loading = false;
    log_event("toolkit", "name", toolkit->name, "root", toolkit->root, "nvvm",
              toolkit->tools[TOOL_NVVM].path, "problem", toolkit->problem);
    wake_waiters(self->catalog);
    toolkit_unref(toolkit);
}

static Toolkit *start_loading(Catalog *catalog, Toolkit *toolkit) {
    Load *self = must_new(Load);
    const char *folder = catalog->config->cache_dir;

    *self = (Load){catalog, toolkit_ref(toolkit), arena_strdup(&toolkit->arena, folder)};
    list_append(&catalog->toolkits, &toolkit->link);
    offload(catalog->loop, load, on_loaded, self);
    return toolkit;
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
        } else if (toolkit->loading || toolkit_is_current(toolkit, ALL_TOOLS)) {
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

Toolkit *catalog_configured(Catalog *catalog, size_t index) {
    const NamedValues *configured = &catalog->config->toolkits;

    return index < configured->count
               ? find_or_load(catalog, &configured->items[index], &(ToolFiles){0})
               : NULL;
}

Toolkit *catalog_by_id(Catalog *catalog, uint64_t id) {
    list_foreach (Toolkit, toolkit, &catalog->toolkits, link)
        if (toolkit->id == id)
            return toolkit;
    return NULL;
}

void catalog_wait(Catalog *catalog, CatalogWaiter *waiter) {
    list_append(&catalog->waiters, &waiter->link);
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

static Toolkit *choose_configured(Catalog *catalog, const CompileRequest *request) {
    Toolkit *toolkit;

    for (size_t i = 0; (toolkit = catalog_configured(catalog, i)); i++) {
        const char *name = catalog->config->toolkits.items[i].name;

        if (toolkit->loading)
            return toolkit;
        if ((is_either(request->toolkit, toolkit->root, toolkit->real_root) ||
             streq(request->toolkit, name)) &&
            has_these_tools(toolkit, &request->tools))
            return toolkit;
    }
    return NULL;
}

static Toolkit *choose_any(Catalog *catalog, const CompileRequest *request) {
    const NamedValues *configured = &catalog->config->toolkits;
    Toolkit *toolkit = NULL;

    if (request->toolkit && request->toolkit[0] == '/')
        toolkit = find_or_load(catalog, &(NamedValue){NULL, request->toolkit}, &request->tools);
    array_foreach (place, configured)
        if (!toolkit && is_either(request->toolkit, place->name, NULL))
            toolkit = find_or_load(catalog, place, &request->tools);
    if (toolkit && !toolkit->loading && !has_these_tools(toolkit, &request->tools))
        return NULL;
    return toolkit;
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

int catalog_choose(Catalog *catalog, const CompileRequest *request, Toolkit **toolkit,
                   CompileReply *refusal, Arena *arena) {
    Toolkit *chosen = catalog->config->shared ? choose_configured(catalog, request)
                                              : choose_any(catalog, request);

    if (!chosen) {
        refusal->status = STATUS_UNKNOWN_TOOLKIT;
        refusal->message = describe_offer(catalog, request, arena);
        return -ENOENT;
    }
    if (chosen->loading)
        return -EAGAIN;
    if (chosen->problem) {
        refusal->status = STATUS_NO_TOOLKIT;
        refusal->message = arena_strdup(arena, chosen->problem);
        return -ENOENT;
    }
    *toolkit = chosen;
    return 0;
}
