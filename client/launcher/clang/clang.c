#include "client/launcher/clang/clang.h"

#include <sys/stat.h>

#include "client/launcher/clang/unit.h"

/* The rehearsal needs the first two. With the others, clang writes a file or waits for a crash. */
static const char *const unsupported_variables[] = {
    "CC_PRINT_OPTIONS",
    "CC_PRINT_PROC_STAT",
    "CC_LOG_DIAGNOSTICS",
    "CC_PRINT_HEADERS",
    "FORCE_CLANG_DIAGNOSTICS_CRASH",
    NULL,
};

/* So that a link or a C++ compile costs no rehearsal. */
static bool may_name_cuda(const char *word, const char *previous) {
    return endswith(word, ".cu") || *word == '@' || startswith(word, "--config") ||
           streq(word, "-xcuda") || streq(word, "--language=cuda") ||
           (streq(word, "cuda") && (streq(previous, "-x") || streq(previous, "--language")));
}

static int check_call(Session *session, Strings words) {
    bool has_cuda = false;
    struct stat file;

    for (const char *const *name = unsupported_variables; *name; name++)
        if (getenv(*name))
            return session_decline(session, LAUNCH_UNSUPPORTED_ENVIRONMENT, "%s is set", *name);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];

        /* A pipe could not be read again. */
        if (*word == '@' && stat(word + 1, &file) == 0 && !S_ISREG(file.st_mode))
            return session_decline(session, LAUNCH_BAD_COMMAND_LINE, "%s is not a file", word + 1);
        /* The rehearsal would hide it. */
        if (startswith(word, "-fproc-stat-report"))
            return session_decline(session, LAUNCH_UNSUPPORTED_OPTION, "%s is not supported", word);
        has_cuda |= may_name_cuda(word, words.items[i - 1]);
    }
    return has_cuda ? 0 : session_decline(session, LAUNCH_NO_CUDA_SOURCE, "no source is CUDA");
}

/* Objects that only the link reads go to the temporary folder at once. */
static int write_temporaries(Session *session, Effect *effect) {
    size_t count = 0;

    array_foreach (file, &effect->files)
        if (*file->path != TEMPORARY_PATH)
            effect->files.items[count++] = *file;
        else if (file->data.data && session_write_file(session, file->path + 1, file->data) < 0)
            return -ECANCELED;
    effect->files.count = count;
    return 0;
}

static int start_link(Action *action) {
    Session *session = action->graph->session;
    const char *prefix = arena_printf(&session->arena, "%s/", session->folder);

    return action_spawn(action, words_expand(*(Strings *)action->context, prefix, &session->arena),
                        own_environment());
}

/* It runs before anything is printed, so that the real driver can still report its failure. */
static int link_program(Session *session, Strings words, Effect *effect) {
    static const ActionType link_type = {start_link, .needs_no_slot = true};
    Slots slots;
    Graph graph = {session, &slots};

    slots_init(&slots, 1);
    graph_add(&graph, &link_type, &words, NULL);
    int r = graph_run(&graph, &effect->status, &effect->messages);
    slots_deinit(&slots);
    if (r == 0 && effect->status != 0)
        return session_decline(session, LAUNCH_FAILED, "the link has failed");
    return r;
}

int clang_drive(Session *session, Strings words, Effects *effects) {
    Rehearsal rehearsal = {0};
    ClangScript script;

    if (check_call(session, words) < 0 || clang_rehearse(session, words, &rehearsal) < 0 ||
        clang_script_parse(&script, session, &rehearsal) < 0)
        return -ECANCELED;

    session->outcome = LAUNCH_HIT;
    array_push(&session->arena, effects)->messages.errors = rehearsal.messages;
    array_foreach (unit, &script.units) {
        Effect *effect = array_push(&session->arena, effects);

        if (clang_unit_drive(session, *unit, effect) < 0 || write_temporaries(session, effect) < 0)
            return -ECANCELED;
        /* Which of the other sources the driver still compiles depends on their languages. */
        if (effect->status != 0 && script.units.count > 1)
            return session_decline(session, LAUNCH_FAILED, "%s has an error", unit->source);
        if (effect->status != 0)
            return 0;
    }
    return script.link.count > 0
               ? link_program(session, script.link, array_push(&session->arena, effects))
               : 0;
}
