#include "client/launcher/clang/local.h"

#include "client/launcher/trace.h"

int clang_local_start(Action *action, Strings words) {
    Session *session = action->graph->session;

    if (!session_folder(session))
        return -ECANCELED;
    array_foreach (input, &action->inputs)
        if (session_write_file(session, (*input)->name, (*input)->data) < 0)
            return -ECANCELED;

    const char *prefix = arena_printf(&session->arena, "%s/", session->folder);
    return action_spawn(action, words_expand(words, prefix, &session->arena), own_environment());
}

static bool has_written(Session *session, const char *name) {
    return access(arena_printf(&session->arena, "%s/%s", session->folder, name), F_OK) == 0;
}

int clang_local_conclude(Action *action, const ClangCommand *command, Dependencies *dependencies) {
    const ClangUnit *unit = clang_unit_of(action);
    Session *session = unit->session;
    File *const *outputs = action->outputs.items;

    /* After an error there still is a depfile, unless a header was missing. */
    if (command->depfile && (action->status == 0 || has_written(session, command->depfile)) &&
        session_read_file(session, command->depfile, &outputs[1]->data) < 0)
        return -ECANCELED;
    if (action->status == 0 && session_read_file(session, command->output, &outputs[0]->data) < 0)
        return -ECANCELED;

    if (strings_contain(&command->words, "-fdiagnostics-absolute-paths"))
        dependencies_add_fact(dependencies, FACT_DIRECTORY, "clang's messages");
    return trace_collect(dependencies, action->process.trace,
                         clang_is_cc1(command) ? basename(unit->commands.source) : "", "");
}

static int start(Action *action) {
    const ClangCommand *command = action->context;

    return clang_local_start(action, command->words);
}

static int conclude(Action *action) {
    return clang_local_conclude(action, action->context,
                                &clang_unit_of(action)->manifest.dependencies);
}

const ActionType clang_local_type = {start, conclude};

Action *clang_add_follower(Action *cc1, const ActionType *type, void *context, const char *label) {
    Arena *arena = &cc1->graph->session->arena;
    Action *follower = graph_add(cc1->graph, type, context, label);
    File *output = cc1->outputs.items[0];

    action_add_output(follower, output->name);
    output->name = arena_printf(arena, "%c%s", INNER_FILE, output->name);
    *array_push(arena, &follower->inputs) = output;
    return follower;
}

/* The packager has no label, and the daemon's steps have a reply. */
bool clang_local_is_cc1(const Action *action) {
    return action->label && !action->reply;
}
