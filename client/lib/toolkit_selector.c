#include "client/lib/toolkit_selector.h"

#include "protocol/file_hash.h"
#include "protocol/paths.h"
#include "protocol/subcommand.h"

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

bool toolkit_is_named_by_path(const CompileRequest *request, const LocalToolkit *local) {
    if (wants_local(request))
        return local->chosen;
    return !request->toolkit || request->toolkit[0] == '/';
}

ToolkitSelector toolkit_selector_first(const CompileRequest *request, ToolkitSelector for_local) {
    return wants_local(request) ? for_local : SELECT_BY_PATH;
}

bool toolkit_selector_next(ToolkitSelector *selector, const CompileRequest *request,
                           const LocalToolkit *local, ToolkitSelector *for_local) {
    ToolkitSelector last = SELECT_BY_CONTENT;

    if (wants_local(request) && !local->chosen)
        last = local->root ? SELECT_ANY : SELECT_BY_PATH;
    else if (request->toolkit && request->toolkit[0] != '/' && request->tools.count == 0)
        last = SELECT_BY_PATH;
    if (*selector >= last)
        return false;

    ++*selector;
    if (wants_local(request))
        *for_local = *selector;
    return true;
}

/* A file that cannot be read goes by its path after all. */
static int add_by_content(ToolFiles *tools, Tool tool, const char *path, Arena *arena) {
    ToolFile *file = array_push(arena, tools);
    char id[XXH3_HEX_SIZE];

    if (!file)
        return -ENOMEM;
    *file = (ToolFile){.tool = tool};
    if (file_hash(path, &hash_xxh3, path_of_cache(arena), id, &(FileStamp){0}) == 0)
        file->content = arena_strdup(arena, id);
    file->path = file->content ? NULL : path;
    return 0;
}

/* Those that every daemon knows, and the later ones that this request runs. */
static ToolSet tools_of_root(const CompileRequest *request) {
    int step = request->program ? subcommand_step(request->program) : -ENOENT;

    if (request->emit == EMIT_SASS)
        step = STEP_DISASSEMBLE;
    return (TOOL_BIT(FIRST_LATER_TOOL) - 1) | (step < 0 ? 0 : step_table[step].tools);
}

static int describe_by_content(CompileRequest *request, Arena *arena) {
    bool has_root = request->toolkit && request->toolkit[0] == '/';
    ToolFiles tools = {0};

    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const char *path = tool_files_path(&request->tools, tool);

        if (!path && has_root && (tools_of_root(request) & TOOL_BIT(tool)))
            path = toolkit_find_tool(request->toolkit, tool, arena);
        if (path && add_by_content(&tools, tool, path, arena) < 0)
            return -ENOMEM;
    }

    /* A root with no tools keeps its path: without one it would get any toolkit. */
    if (has_root && tools.count > 0)
        request->toolkit = NULL;
    request->tools = tools;
    return 0;
}

int toolkit_selector_apply(ToolkitSelector selector, CompileRequest *request,
                           const LocalToolkit *local, Arena *arena) {
    if (wants_local(request) && selector != SELECT_ANY)
        request->toolkit = local->root;
    return selector == SELECT_BY_CONTENT ? describe_by_content(request, arena) : 0;
}
