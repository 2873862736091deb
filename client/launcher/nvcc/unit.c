#include "client/launcher/nvcc/unit.h"

#include "client/launcher/history.h"
#include "client/launcher/nvcc/device.h"
#include "client/launcher/nvcc/host.h"
#include "client/launcher/trace.h"

/* A compile is as long as its longest chain, which as a rule leads through the host compiler. */
#define RANK_OFF_THE_HOSTS_CHAIN NVCC_OTHER

static int start_preprocessor(Action *action) {
    const NvccCommand *command = action->context;
    NvccUnit *unit = unit_of(action);
    Session *session = unit->session;

    if (!session_folder(session))
        return -ECANCELED;

    const char *prefix = arena_printf(&session->arena, "%s/", session->folder);
    return action_spawn(action, words_expand(command->words, prefix, &session->arena),
                        unit->environment);
}

static int conclude_preprocessor(Action *action) {
    NvccUnit *unit = unit_of(action);
    File *output = action->outputs.items[0];

    if (action->status != 0)
        return 0;
    return trace_collect(&unit->manifest.dependencies, action->process.trace, unit->source,
                         output->name)
               ?: session_read_file(unit->session, output->name, &output->data);
}

static int write_depfile(Action *action) {
    NvccUnit *unit = unit_of(action);
    BytesList preprocessed = {0};

    array_foreach (input, &action->inputs)
        *array_push(&unit->session->arena, &preprocessed) = (*input)->data;
    return depfile_write(unit->session, &unit->depfile, preprocessed,
                         &action->outputs.items[0]->data);
}

static const ActionType preprocessor_type = {start_preprocessor, conclude_preprocessor};
static const ActionType depfile_type = {write_depfile, .needs_no_slot = true};

static bool is_wanted(const NvccUnit *unit, const NvccCommand *maker, const char *name) {
    array_foreach (command, &unit->commands)
        if (strings_contain(&command->inputs, name))
            return true;
    return maker->destination && name == maker->outputs.items[maker->outputs.count - 1];
}

static int connect_files(NvccUnit *unit, Action *action, const NvccCommand *command) {
    Session *session = unit->session;

    if (action_add_inputs(action, command->inputs) < 0)
        return -ECANCELED;
    array_foreach (name, &command->outputs) {
        if (graph_find_file(&unit->graph, *name))
            return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND, "two commands make %s",
                                   *name);
        if (is_wanted(unit, command, *name))
            action_add_output(action, *name);
    }
    return 0;
}

static int add_action(NvccUnit *unit, NvccCommand *command) {
    Action *action = graph_add(&unit->graph, &preprocessor_type, command, NULL);

    action->rank = RANK_OFF_THE_HOSTS_CHAIN + command->kind;
    if (connect_files(unit, action, command) < 0)
        return -ECANCELED;
    if (command->kind == NVCC_HOST)
        return host_set_up(action);
    if (command->kind == NVCC_DEPFILE)
        action->type = &depfile_type;
    else if (command->kind != NVCC_PREPROCESS)
        return device_set_up(action);
    return 0;
}

static void hurry(Action *action) {
    action->rank %= RANK_OFF_THE_HOSTS_CHAIN;
    array_foreach (input, &action->inputs)
        hurry((*input)->maker);
}

static int build_graph(NvccUnit *unit) {
    if (device_find_tools(unit) < 0)
        return -ECANCELED;
    array_foreach (command, &unit->commands)
        if (add_action(unit, command) < 0)
            return -ECANCELED;
    array_foreach (action, &unit->graph.actions)
        if ((*action)->rank == RANK_OFF_THE_HOSTS_CHAIN + NVCC_HOST)
            hurry(*action);
    return 0;
}

static Strings key_words(const NvccUnit *unit) {
    Arena *arena = &unit->session->arena;
    const DepfileRule *rule = &unit->depfile;
    Strings key = {0};

    *array_push(arena, &key) = unit->session->split ? "nvcc --split" : "nvcc";
    *array_push(arena, &key) = unit->module_id.seed ?: "";
    array_foreach (command, &unit->commands) {
        *array_push(arena, &key) = arena_printf(arena, "%zu words", command->words.count);
        array_foreach (word, &command->words)
            *array_push(arena, &key) = *word;
        if (command->kind == NVCC_DEPFILE)
            *array_push(arena, &key) =
                arena_printf(arena, "%s%s-MT %s", rule->without_system ? "-MMD " : "",
                             rule->with_phony_targets ? "-MP " : "", rule->target);
    }
    return key;
}

void unit_init(NvccUnit *unit, Session *session, const Script *script, NvccCommands commands,
               const NvccArguments *arguments) {
    const Strings *preprocess = &commands.items[0].words;

    *unit = (NvccUnit){session, script->environment, commands,
                       .source = preprocess->items[preprocess->count - 3],
                       .destination = commands.items[commands.count - 1].destination};
    unit->depfile = depfile_rule(arguments, unit->source, unit->destination, &session->arena);
    unit->module_id.seed = device_choose_seed(unit);
    manifest_init(&unit->manifest, session, unit->environment, key_words(unit));
    unit->manifest.is_shared = true;
}

static const File *last_output(const NvccUnit *unit, const NvccCommand *command) {
    const Strings *outputs = &command->outputs;

    return outputs->items ? graph_find_file(&unit->graph, outputs->items[outputs->count - 1])
                          : NULL;
}

/* The files are those of the commands with a destination, in order. A failure leaves fewer. */
static int make_effect(NvccUnit *unit, const CommandResult *result, Effect *effect) {
    effect->messages = result->messages;
    array_foreach (command, &unit->commands) {
        size_t index = effect->files.count;

        if (!command->destination || index >= result->files.count)
            continue;

        const char *path = script_expand(unit->session, command->destination);
        if (!path)
            return -ECANCELED;

        const File *made = last_output(unit, command);
        *array_push(&unit->session->arena, &effect->files) =
            (OutputFile){path, result->files.items[index], made ? made->parts : (BytesList){0}};
    }
    return 0;
}

int unit_find(NvccUnit *unit, Effect *effect) {
    CommandResult result;
    int r = manifest_find(&unit->manifest, &result);

    if (r <= 0)
        return r;
    session_explain(unit->session, "%s: hit", unit->source);
    return make_effect(unit, &result, effect) ?: 1;
}

static BytesList finished_files(const NvccUnit *unit) {
    BytesList files = {0};

    array_foreach (command, &unit->commands) {
        const File *file = command->destination ? last_output(unit, command) : NULL;

        if (file && file_is_ready(file))
            *array_push(&unit->session->arena, &files) = file->data;
    }
    return files;
}

int unit_compile(NvccUnit *unit, Slots *slots, Effect *effect) {
    Session *session = unit->session;
    History history = {&unit->manifest, unit->source, unit->destination};
    CommandResult result = {0};

    unit->graph = (Graph){session, slots};
    if (build_graph(unit) < 0 || history_load(history, &unit->module_id.guess) < 0 ||
        graph_run(&unit->graph, &effect->status, &result.messages) < 0)
        return -ECANCELED;

    result.files = finished_files(unit);
    const char *steps = graph_describe(&unit->graph);
    session_explain(session, "%s: %s", unit->source, *steps ? steps : "ran only the preprocessor");
    history_store(history, unit->module_id.guess ?: "");
    if (effect->status == 0)
        manifest_store(&unit->manifest, &result);
    if (unit->manifest.dependencies.uncheckable)
        session_explain(session, "%s: gets no manifest: %s", unit->source,
                        unit->manifest.dependencies.uncheckable);
    return make_effect(unit, &result, effect);
}
