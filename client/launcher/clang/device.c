#include "client/launcher/clang/device.h"

#include "client/launcher/tools.h"
#include "protocol/subcommand.h"

typedef struct ToolStep {
    const ClangCommand *command;
    CompileRequest toolkit;
} ToolStep;

const char *clang_arch_of(const ClangCommand *command) {
    const char **arch =
        words_value(command->words, command->kind == CLANG_PTXAS ? "--gpu-name" : "-target-cpu");

    return arch ? *arch : "";
}

static CompileRequest make_request(const Action *action) {
    const ToolStep *step = action->context;
    const ClangCommand *command = step->command;
    Session *session = action->graph->session;
    Arena *arena = &session->arena;
    Strings words = words_expand(command->words, "", arena);
    CompileRequest request = step->toolkit;

    /* Under this name, the daemon guards ptxas's output against a full disk. */
    array_foreach (word, &words)
        *word = streq(*word, "--output-file") ? "-o" : *word;

    request.program = basename(words.items[0]);
    request.name = clang_unit_of(action)->commands.source;
    request.arguments = (Strings){words.items + 1, words.count - 1};
    array_foreach (file, &action->inputs)
        *array_push(arena, &request.inputs) = (Input){(*file)->name, .data = (*file)->data};
    if (command->kind == CLANG_PTXAS && request.inputs.count > 0)
        request.sources = ptx_describe_sources(session, request.inputs.items[0].data);
    *array_push(arena, &request.outputs) = command->output;
    return request;
}

static int start(Action *action) {
    CompileRequest request = make_request(action);

    action_submit(action, &request);
    return 0;
}

int clang_step_conclude(Action *action) {
    const BytesList *blobs = &action->reply->blobs;

    if (action->status != 0)
        return 0;
    if (blobs->count <= REPLY_BLOB_OUTPUT)
        return session_decline(action->graph->session, LAUNCH_SERVICE_ERROR,
                               "the daemon left out a file");
    action->outputs.items[0]->data = blobs->items[REPLY_BLOB_OUTPUT];
    return 0;
}

static const ActionType step_type = {start, clang_step_conclude};

int clang_tool_set_up(Action *action) {
    ClangUnit *unit = clang_unit_of(action);
    const ClangCommand *command = action->context;
    Arena *arena = &unit->session->arena;
    ToolStep *step = arena_new(arena, ToolStep, 1);
    bool is_ptxas = command->kind == CLANG_PTXAS;
    ToolFiles files = {0};

    step->command = command;
    action->context = step;
    action->type = &step_type;
    action->label =
        is_ptxas ? arena_printf(arena, "ptxas %s", clang_arch_of(command)) : "fatbinary";
    *array_push(arena, &files) =
        (ToolFile){is_ptxas ? TOOL_PTXAS : TOOL_FATBINARY, command->words.items[0]};
    if (tools_select(&unit->manifest.dependencies, files, &step->toolkit) < 0)
        return -ECANCELED;

    CompileRequest request = make_request(action);
    const char *refusal = subcommand_check(&request, arena);
    return refusal ? session_decline(unit->session, LAUNCH_UNSUPPORTED_OPTION, "%s", refusal) : 0;
}
