#include "client/launcher/clang/unit.h"

#include <sys/stat.h>

#include "client/launcher/clang/device.h"
#include "client/launcher/clang/host.h"
#include "client/launcher/clang/local.h"
#include "client/launcher/clang/split.h"
#include "client/launcher/history.h"

static const ClangCommand *last_command(const ClangUnit *unit) {
    return &unit->commands.list.items[unit->commands.list.count - 1];
}

static int add_action(ClangUnit *unit, ClangCommand *command) {
    Session *session = unit->session;
    Action *action = graph_add(&unit->graph, &clang_local_type, command, NULL);

    if (action_add_inputs(action, command->inputs) < 0)
        return -ECANCELED;
    action_add_output(action, command->output);
    if (command->depfile)
        action_add_output(action, command->depfile);

    /* The device's side goes first: with one slot, the host then knows whether that has changed. */
    action->rank = command->kind;
    if (command->kind == CLANG_HOST)
        return clang_host_set_up(action);
    if (command->kind == CLANG_DEVICE)
        action->label = arena_printf(&session->arena, "clang %s", clang_arch_of(command));
    if (command->kind == CLANG_DEVICE && session->split)
        return clang_split_set_up(action);
    if (command->kind == CLANG_PTXAS && clang_split_assembles(action))
        return 0;
    return command->kind == CLANG_PTXAS || command->kind == CLANG_FATBINARY
               ? clang_tool_set_up(action)
               : 0;
}

static Strings key_words(const ClangUnit *unit) {
    Arena *arena = &unit->session->arena;
    Strings key = {0};

    *array_push(arena, &key) = unit->session->split ? "clang --split" : "clang";
    array_foreach (command, &unit->commands.list) {
        *array_push(arena, &key) = arena_printf(arena, "%zu words", command->words.count);
        array_foreach (word, &command->words)
            *array_push(arena, &key) = *word;
    }
    return key;
}

/*
 * A result has every depfile and every output that leaves the unit, in the commands' order. This
 * lists their temporary names, and where they go.
 */
static void list_files(const ClangUnit *unit, Strings *names, Strings *paths) {
    Arena *arena = &unit->session->arena;

    array_foreach (command, &unit->commands.list) {
        if (command->depfile) {
            *array_push(arena, names) = command->depfile;
            *array_push(arena, paths) = command->depfile_destination;
        }
        if (command->destination || command == last_command(unit)) {
            *array_push(arena, names) = command->output;
            *array_push(arena, paths) =
                command->destination
                    ?: arena_printf(arena, "%c%s", TEMPORARY_PATH, command->output);
        }
    }
}

/* Every cc1 writes the depfile, and the last one's stays. Without data, the file is to go. */
static void set_file(Session *session, Effect *effect, const char *path, Bytes data) {
    size_t count = 0;
    struct stat status;

    array_foreach (file, &effect->files)
        if (!streq(file->path, path))
            effect->files.items[count++] = *file;
    effect->files.count = count;
    if (data.data)
        *array_push(&session->arena, &effect->files) = (OutputFile){path, data};
    else if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        *array_push(&session->arena, &effect->stale_files) = path;
}

/* The files of the commands up to the first that failed, which leaves its depfile at most. */
static int collect_files(ClangUnit *unit, Strings names, BytesList *files) {
    const Action *failed = NULL;

    array_foreach (action, &unit->graph.actions)
        if (!failed && (*action)->state == ACTION_DONE && (*action)->status != 0)
            failed = *action;
    /* For any other failure, the driver has words of its own. */
    if (failed && (failed->status != 1 || !clang_local_is_cc1(failed)))
        return session_decline(unit->session, LAUNCH_FAILED, "%s has failed",
                               failed->label ?: "the packager");

    array_foreach (name, &names) {
        const File *file = graph_find_file(&unit->graph, *name);
        const File *source = file->maker->inputs.count > 0 ? file->maker->inputs.items[0] : file;

        /* An output may pass through one more action of ours. */
        if (file->maker->state == ACTION_DONE ||
            (source->maker == failed && source->name[0] == INNER_FILE))
            *array_push(&unit->session->arena, files) = file->data;
    }
    return 0;
}

static int compile(ClangUnit *unit, Strings names, int *status, CommandResult *result) {
    Session *session = unit->session;
    Dependencies *dependencies = &unit->manifest.dependencies;
    const char *source = unit->commands.source, *note = "";
    History history = {&unit->manifest, source, last_command(unit)->destination ?: ""};

    array_foreach (command, &unit->commands.list)
        if (add_action(unit, command) < 0)
            return -ECANCELED;
    if (history_load(history, &note) < 0 ||
        graph_run(&unit->graph, status, &result->messages) < 0 ||
        collect_files(unit, names, &result->files) < 0)
        return -ECANCELED;

    session_explain(session, "%s: %s", source, graph_describe(&unit->graph));
    history_store(history, note);
    if (*status == 0)
        manifest_store(&unit->manifest, result);
    if (dependencies->uncheckable)
        session_explain(session, "%s: gets no manifest: %s", source, dependencies->uncheckable);
    return 0;
}

int clang_unit_drive(Session *session, ClangCommands commands, Effect *effect) {
    ClangUnit unit = {session, commands};
    Strings names = {0}, paths = {0};
    CommandResult result = {0};
    Slots slots;

    list_files(&unit, &names, &paths);
    manifest_init(&unit.manifest, session, own_environment(), key_words(&unit));
    unit.manifest.is_shared = true;

    int r = manifest_find(&unit.manifest, &result);
    if (r > 0)
        session_explain(session, "%s: hit", commands.source);
    if (r == 0) {
        slots_init(&slots, session->jobs);
        unit.graph = (Graph){session, &slots};
        r = compile(&unit, names, &effect->status, &result);
        slots_deinit(&slots);
    }
    if (r < 0)
        return r;
    if (r == 0)
        session->outcome = effect->status == 0 ? LAUNCH_MISS : LAUNCH_FAILED;

    effect->messages = result.messages;
    for (size_t i = 0; i < MIN(paths.count, result.files.count); i++)
        set_file(session, effect, paths.items[i], result.files.items[i]);
    return 0;
}
