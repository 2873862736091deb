#include "client/launcher/clang/split.h"

#include "client/launcher/clang/device.h"
#include "client/launcher/clang/local.h"
#include "client/launcher/tools.h"
#include "protocol/paths.h"

/* The driver always passes it, and it belongs to the optimiser. */
#define USUAL_LLVM_OPTION "-enable-memcpyopt-without-libcalls"
#define LIBDEVICE_FOLDER "/nvvm/libdevice/"

static int start_request(Action *action) {
    CompileRequest request = *(CompileRequest *)action->context;

    *array_push(&action->graph->session->arena, &request.inputs) =
        (Input){request.name, .data = action->inputs.items[0]->data};
    action_submit(action, &request);
    return 0;
}

/* PTX that only ptxas would read is not made. */
static int start_ptx(Action *action) {
    const ClangUnit *unit = clang_unit_of(action);
    const File *ptx = action->outputs.items[0];

    array_foreach (other, &unit->graph.actions)
        array_foreach (input, &(*other)->inputs)
            if (*input == ptx)
                return start_request(action);
    array_foreach (command, &unit->commands.list)
        if (command->destination && streq(command->output, ptx->name))
            return start_request(action);
    action->label = NULL;
    return 0;
}

static int conclude(Action *action) {
    if (!action->reply)
        return 0;
    session_explain(action->graph->session, "%s: parts of %s: %ju",
                    clang_unit_of(action)->commands.source, action->label,
                    (uintmax_t)MAX(action->reply->fields.parts, 1));
    return clang_step_conclude(action);
}

static const ActionType ptx_type = {start_ptx, conclude};
static const ActionType cubin_type = {start_request, conclude};

static const ClangCommand *assembler_of(const ClangUnit *unit, const ClangCommand *cc1) {
    array_foreach (command, &unit->commands.list)
        if (command->kind == CLANG_PTXAS && strings_contain(&command->inputs, cc1->output))
            return command;
    return NULL;
}

/* NULL if the bitcode has all that the command asks for. */
static const char *option_for_own_code(const ClangCommand *cc1, const ClangCommand *ptxas) {
    static const char *const options[] = {"-O0", "-R", "-emit-llvm", "-flto", NULL};
    const Strings *words = &cc1->words;

    for (size_t i = 1; i < words->count; i++)
        if (streq(words->items[i - 1], "-mllvm") && !streq(words->items[i], USUAL_LLVM_OPTION))
            return words->items[i];
    if (ptxas && strings_contain(&ptxas->words, "-g"))
        return "debug info";
    if (!words_find(*words, (const char *[]){"-O", NULL}))
        return "-O0";
    return words_find(*words, options) ?: strings_contain(words, "-S") ? NULL : "no PTX";
}

/* That of ptxas, or else of libdevice. */
static const char *toolkit_of(const ClangCommand *cc1, const ClangCommand *ptxas, Arena *arena) {
    const char **library = words_value(cc1->words, "-mlink-builtin-bitcode");
    const char *end = library ? strstr(*library, LIBDEVICE_FOLDER) : NULL;

    if (ptxas)
        return path_parent(path_parent(ptxas->words.items[0], arena), arena);
    return end ? arena_copy(arena, BYTES(*library, (size_t)(end - *library)))
               : toolkit_find_root(arena);
}

static ToolFiles tools_in(const char *root, Arena *arena) {
    static const Tool tools[] = {TOOL_NVVM, TOOL_LIBDEVICE, TOOL_PTXAS, TOOL_NVLINK};
    ToolFiles files = {0};

    for (size_t i = 0; root && i < ARRAY_SIZE(tools); i++) {
        const char *path = toolkit_find_tool(root, tools[i], arena);

        if (!path)
            return (ToolFiles){0};
        *array_push(arena, &files) = (ToolFile){tools[i], path};
    }
    return files;
}

int clang_split_set_up(Action *action) {
    ClangUnit *unit = clang_unit_of(action);
    Session *session = unit->session;
    Arena *arena = &session->arena;
    ClangCommand *cc1 = action->context;
    const ClangCommand *ptxas = assembler_of(unit, cc1);
    const char *option = option_for_own_code(cc1, ptxas), *arch = clang_arch_of(cc1);
    ToolFiles tools = tools_in(toolkit_of(cc1, ptxas, arena), arena);
    CompileRequest *request = arena_new(arena, CompileRequest, 1);

    if (option || tools.count == 0) {
        session_explain(session, "%s: %s is not split, because of %s", unit->commands.source,
                        action->label, option ?: "an incomplete toolkit");
        return 0;
    }
    if (tools_select(&unit->manifest.dependencies, tools, request) < 0)
        return -ECANCELED;
    request->name = unit->commands.source;
    request->split = true;
    request->relocatable = strings_contain(&cc1->words, "-fgpu-rdc");
    *array_push(arena, &request->archs) = arch;

    array_foreach (word, &cc1->words)
        *word = streq(*word, "-S") ? "-emit-llvm-bc" : *word;
    clang_add_follower(action, &ptx_type, request, arena_printf(arena, "PTX %s", arch));
    return 0;
}

/* Those that the request has no field for. */
static Strings further_options(const ClangCommand *ptxas, Arena *arena) {
    Strings options = {0};

    for (size_t i = 1; i < ptxas->words.count; i++) {
        const char *word = ptxas->words.items[i];

        if (streq(word, "--gpu-name") || streq(word, "--output-file"))
            i++;
        else if (*word != TEMPORARY_PATH && !streq(word, "-m64") && !streq(word, "-c"))
            *array_push(arena, &options) = word;
    }
    return options;
}

bool clang_split_assembles(Action *action) {
    Arena *arena = &action->graph->session->arena;
    const ClangCommand *ptxas = action->context;
    const Action *ptx = action->inputs.count == 1 ? action->inputs.items[0]->maker : NULL;

    if (!ptx || ptx->type != &ptx_type)
        return false;

    CompileRequest *request = arena_new(arena, CompileRequest, 1);
    *request = *(CompileRequest *)ptx->context;
    request->emit = EMIT_CUBIN;
    request->relocatable |= strings_contain(&ptxas->words, "-c");
    request->ptxas_options = further_options(ptxas, arena);

    action->inputs.items[0] = ptx->inputs.items[0];
    action->type = &cubin_type;
    action->context = request;
    action->label = arena_printf(arena, "cubin %s", clang_arch_of(ptxas));
    return true;
}
