#include "client/lib/toolkit_selector.h"

#include "client/lib/tool_id.h"

int local_toolkit_init(LocalToolkit *local, Arena *arena) {
    const char *root = toolkit_find_root(arena);

    *local = (LocalToolkit){
        .root = root,
        .chosen = *(getenv("CUDA_HOME") ?: "") || (root && streq(root, getenv("CUDA_PATH") ?: "")),
    };
    return local->chosen && !root ? -ENOMEM : 0;
}

static bool wants_local(const CompileRequest *request) {
    return !request->toolkit && request->tools.count == 0;
}

Wish wish_first(const CompileRequest *request, Wish for_local) {
    return wants_local(request) ? for_local : WISH_BY_PATH;
}

bool wish_next(Wish *wish, const CompileRequest *request, const LocalToolkit *local,
               Wish *for_local) {
    Wish last = WISH_BY_CONTENT;

    if (wants_local(request) && !local->chosen)
        last = local->root ? WISH_NONE : WISH_BY_PATH;
    else if (request->toolkit && request->toolkit[0] != '/' && request->tools.count == 0)
        last = WISH_BY_PATH;
    if (*wish >= last)
        return false;

    ++*wish;
    if (wants_local(request))
        *for_local = *wish;
    return true;
}

/* A file that cannot be read goes by its path after all. */
static int add_by_content(ToolFiles *tools, Tool tool, const char *path, Arena *arena) {
    ToolFile *file = array_push(arena, tools);
    char id[TOOL_CONTENT_SIZE];

    if (!file)
        return -ENOMEM;
    *file = (ToolFile){.tool = tool};
    file->content = tool_id_recall(path, id) == 0 ? arena_strdup(arena, id) : NULL;
    file->path = file->content ? NULL : path;
    return 0;
}

static int describe_by_content(CompileRequest *request, Arena *arena) {
    bool has_root = request->toolkit && request->toolkit[0] == '/';
    ToolFiles tools = {0};

    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const char *path = tool_files_path(&request->tools, tool);

        if (!path && has_root)
            path = toolkit_find_tool(request->toolkit, tool, arena);
        if (path && add_by_content(&tools, tool, path, arena) < 0)
            return -ENOMEM;
    }

    /* A root with no tools keeps its path: an empty wish would get any toolkit. */
    if (has_root && tools.count > 0)
        request->toolkit = NULL;
    request->tools = tools;
    return 0;
}

int wish_apply(Wish wish, CompileRequest *request, const LocalToolkit *local, Arena *arena) {
    if (wants_local(request) && wish != WISH_NONE)
        request->toolkit = local->root;
    return wish == WISH_BY_CONTENT ? describe_by_content(request, arena) : 0;
}
