#include "client/launcher/clang/script.h"

#include <sys/stat.h>

#include "client/launcher/base_folder.h"

/* clang-format off */
/* By their beginnings. With these, cc1 reads or writes what no manifest can follow, or times itself. */
static const char *const unsupported_options[] = {
    "--offload-targets", "-add-plugin", "-coverage-notes-file", "-dependency-dot",
    "-diagnostic-log-file", "-fmodule-", "-fmodules", "-fopenmp-targets", "-fpass-plugin",
    "-fprebuilt-", "-fthin-link-bitcode", "-ftime-", "-header-include-file", "-include-pch",
    "-load", "-opt-record-file", "-plugin", "-print-stats", "-save-temps",
    "-serialize-diagnostic-file", "-split-dwarf-", "-stack-usage-file", "-stats-file", NULL,
};
static const char *const actions[] = {"-emit-obj", "-emit-llvm", "-S", NULL};
static const char *const languages[] = {"cuda", "c++", "c", NULL};

/* With these, the working directory's name is in the result. */
static const char *const placed_options[] = {
    "-coverage-", "-debug-info-kind", "-fcoverage-mapping", "-fdiagnostics-absolute-paths", NULL,
};
static const char *const directory_options[] = {
    "-fcoverage-compilation-dir=", "-fdebug-compilation-dir=", NULL,
};
static const char *const path_options[] = {"-I", "-idirafter", "-include", "-iquote", "-isystem", NULL};

static const struct {
    const char *program, *output_option;
    ClangKind kind;
} tools[] = {
    {"ptxas", "--output-file", CLANG_PTXAS},
    {"fatbinary", "--create", CLANG_FATBINARY},
    {"llvm-offload-binary", "-o", CLANG_PACKAGER},
    {"clang-offload-packager", "-o", CLANG_PACKAGER},
};
/* clang-format on */

static const char *marked(Session *session, const char *name) {
    return arena_printf(&session->arena, "%c%s", TEMPORARY_PATH, name);
}

/* Has the command write to a temporary file, which is called `name` unless it already is one. */
static int redirect(Session *session, const char **word, const char **name,
                    const char **destination) {
    if (!word || streq(*word, "-"))
        return session_decline(session, LAUNCH_UNSUPPORTED_OPTION, "clang writes to no file");
    if (**word == TEMPORARY_PATH) {
        *name = *word + 1;
    } else {
        *destination = *word;
        *word = marked(session, *name);
    }
    return 0;
}

static int name_files(Session *session, ClangCommand *command, const char *option, size_t number) {
    Arena *arena = &session->arena;
    const char **output = words_value(command->words, option);
    const char **depfile = words_value(command->words, "-dependency-file");

    array_foreach (word, &command->words) {
        const char *mark = strchr(*word, TEMPORARY_PATH);

        if (mark && word != output)
            *array_push(arena, &command->inputs) =
                arena_copy(arena, BYTES(mark + 1, strcspn(mark + 1, ",")));
    }
    command->output = arena_printf(arena, "nvvmd-output-%zu", number);
    command->depfile = depfile ? arena_printf(arena, "nvvmd-depfile-%zu", number) : NULL;
    return redirect(session, output, &command->output, &command->destination)
               ?: depfile
                  ? redirect(session, depfile, &command->depfile, &command->depfile_destination)
                  : 0;
}

/* Makes two checkouts' commands equal. Only relocatable code has the unit's id in it. */
static void rebase(Session *session, Strings *words) {
    bool is_placed = words_find(*words, placed_options);
    bool needs_id = strings_contain(words, "-fgpu-rdc");
    Strings old = TAKE(*words, (Strings){0});

    for (size_t i = 0; i < old.count; i++) {
        const char *word = old.items[i];

        if (i == old.count - 1 || (i > 0 && name_index(path_options, old.items[i - 1]) >= 0))
            word = base_folder_relative(session, word);
        else if (!is_placed && words_find((Strings){&word, 1}, directory_options))
            word = arena_printf(&session->arena, "%.*s=.", (int)strcspn(word, "="), word);
        if (needs_id || !startswith(word, "-cuid="))
            *array_push(&session->arena, words) = word;
    }
}

/* It ends with: -x LANGUAGE SOURCE */
static int check_cc1(Session *session, Strings words) {
    const char *option =
        strings_contain(&words, "-v") ? "-v" : words_find(words, unsupported_options);
    const char **last = words.items + words.count - 1;
    struct stat source;

    if (!words_find(words, actions) || strings_contain(&words, "-E"))
        return session_decline(session, LAUNCH_NO_COMPILE, "clang makes no code");
    if (option)
        return session_decline(session, LAUNCH_UNSUPPORTED_OPTION, "cc1's %s is not supported",
                               option);
    if (!streq(last[-2], "-x") || name_index(languages, last[-1]) < 0)
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND, "%s is not C, C++ or CUDA",
                               *last);
    /* A pipe could not be read again. */
    if (streq(*last, "-") || stat(*last, &source) < 0 || !S_ISREG(source.st_mode))
        return session_decline(session, LAUNCH_BAD_COMMAND_LINE, "%s is not a file", *last);
    return 0;
}

static ClangCommands *last_unit(const ClangScript *script) {
    return script->units.count > 0 ? &script->units.items[script->units.count - 1] : NULL;
}

static int add_command(Session *session, ClangCommands *unit, ClangCommand command,
                       const char *output_option) {
    if (name_files(session, &command, output_option, unit->list.count) < 0)
        return -ECANCELED;
    *array_push(&session->arena, &unit->list) = command;
    return 0;
}

static int add_cc1(ClangScript *script, Session *session, Strings words) {
    ClangCommands *unit = last_unit(script);

    if (check_cc1(session, words) < 0)
        return -ECANCELED;
    if (session->base_folder)
        rebase(session, &words);

    const char *source = words.items[words.count - 1];
    if (!unit || !streq(unit->source, source) ||
        unit->list.items[unit->list.count - 1].kind == CLANG_HOST)
        *(unit = array_push(&session->arena, &script->units)) = (ClangCommands){source};

    ClangKind kind = strings_contain(&words, "-fcuda-is-device") ? CLANG_DEVICE : CLANG_HOST;
    return add_command(session, unit, (ClangCommand){kind, words}, "-o");
}

static bool is_linker(const char *program) {
    return streq(program, "clang-linker-wrapper") || streq(program, "ld") ||
           startswith(program, "ld.") || endswith(program, "-ld");
}

static int add_any(ClangScript *script, Session *session, Strings words, bool is_last) {
    const char *program = basename(words.items[0]);

    if (words.count > 4 && streq(words.items[1], "-cc1"))
        return add_cc1(script, session, words);
    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        if (last_unit(script) && streq(program, tools[i].program))
            return add_command(session, last_unit(script), (ClangCommand){tools[i].kind, words},
                               tools[i].output_option);
    if (!is_last || !is_linker(program))
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND, "clang also runs %s", program);
    script->link = words;
    return 0;
}

static bool has_cuda(const Rehearsal *rehearsal) {
    array_foreach (words, &rehearsal->commands)
        if (startswith(words->items[words->count - 2], "cuda"))
            return true;
    return false;
}

int clang_script_parse(ClangScript *script, Session *session, const Rehearsal *rehearsal) {
    size_t count = rehearsal->commands.count;

    *script = (ClangScript){0};
    if (!has_cuda(rehearsal))
        return session_decline(session, LAUNCH_NO_CUDA_SOURCE, "no source is CUDA");
    for (size_t i = 0; i < count; i++)
        if (add_any(script, session, rehearsal->commands.items[i], i == count - 1) < 0)
            return -ECANCELED;
    return 0;
}
