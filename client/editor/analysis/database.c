#include "client/editor/analysis/database.h"

#include <dirent.h>

#include "client/cli/cli.h"
#include "client/editor/analysis/includes.h"
#include "client/editor/analysis/option.h"
#include "client/lib/response_file.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

#define DATABASE "compile_commands.json"
#define MOST_OPTION_FILES 64

typedef ARRAY(CompileCommand) CompileCommands;

static const char *const launchers[] = {"nvvmc", "--split", "--explain", "ccache", "sccache", NULL};

bool is_cuda_file(const char *path) {
    return endswith(path, ".cu") || endswith(path, ".cuh");
}

static const char *locate(const char *path, const char *chosen, Arena *arena) {
    static const char *const places[] = {"", "/build"};

    if (chosen)
        return canonical_path(arena_printf(arena, "%s/" DATABASE, chosen), arena);
    while (strrchr(path, '/') > path) {
        path = path_parent(path, arena);
        for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
            const char *file = arena_printf(arena, "%s%s/" DATABASE, path, places[i]);

            if (access(file, F_OK) == 0)
                return file;
        }
    }
    return NULL;
}

/* An option file that cannot be read stays in the command, for the compiler to complain of. */
static void add_words(CompileCommand *command, Strings words, unsigned *files, Arena *arena) {
    for (OptionCursor at = option_cursor(words); option_next(&at);) {
        const char *const *first = at.word;
        const char *file = startswith(*at.word, "@") ?: option_value(&at, "-optf --options-file");
        Strings inner = {0};

        if (file && ++*files <= MOST_OPTION_FILES &&
            !response_file_read(path_from(command->directory, file, arena), &inner, arena))
            add_words(command, inner, files, arena);
        else if (command->words.count > 0 || name_index(launchers, basename(*first)) < 0)
            while (first <= at.word)
                *array_push(arena, &command->words) = *first++;
    }
}

static bool compiles_cuda(const CompileCommand *command) {
    bool is_cuda = endswith(command->source, ".cu");

    for (OptionCursor at = option_cursor(command->words); option_next(&at);) {
        const char *language = option_value(&at, "--x") ?: option_joined_value(&at, "-x");

        if (language)
            is_cuda = startswith(language, "cu");
    }
    return is_cuda && command->words.count > 0;
}

static void add_entry(CompileCommands *commands, const cJSON *entry, const char *folder,
                      Arena *arena) {
    const char *directory = cJSON_GetStringValue(json_member(entry, "directory"));
    const char *file = cJSON_GetStringValue(json_member(entry, "file"));
    const char *line = cJSON_GetStringValue(json_member(entry, "command"));
    Strings words = {0};
    const cJSON *word;

    if (!directory || !file)
        return;
    cJSON_ArrayForEach (word, json_member(entry, "arguments"))
        *array_push(arena, &words) = arena_strdup(arena, cJSON_GetStringValue(word) ?: "");
    if (words.count == 0 && line && response_file_split(bytes_of_string(line), &words, arena))
        return;

    CompileCommand command = {path_from(folder, directory, arena)};
    command.source = canonical_path(path_from(command.directory, file, arena), arena);
    add_words(&command, words, &(unsigned){0}, arena);
    if (compiles_cuda(&command))
        *array_push(arena, commands) = command;
}

static const char *read_database(CompileCommands *commands, const char *path, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    const cJSON *entry;

    int r = read_file(path, GIB, &file);
    if (r < 0)
        return arena_printf(arena, "cannot read %s: %s", path, strerror(-r));

    _cleanup_(cJSON_Deletep) cJSON *entries = cJSON_Parse(buffer_string(&file));
    if (!cJSON_IsArray(entries))
        return arena_printf(arena, "%s is not a JSON array of commands", path);
    cJSON_ArrayForEach (entry, entries)
        add_entry(commands, entry, path_parent(path, arena), arena);
    return NULL;
}

/* It takes what any project might use. */
static CompileCommand default_command(const char *path, Arena *arena) {
    const char *root = toolkit_find_root(arena);
    const char *nvcc = arena_printf(arena, "%s/bin/nvcc", root ?: "");
    const char *words[] = {root && access(nvcc, X_OK) == 0 ? nvcc : "nvcc",
                           "--extended-lambda",
                           "--expt-relaxed-constexpr",
                           "-x",
                           "cu",
                           path};
    CompileCommand command = {path_parent(path, arena), path};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        *array_push(arena, &command.words) = words[i];
    return command;
}

/* With no database to go by, a header's users are sought beside it and one folder up. */
static void add_neighbours(CompileCommands *commands, const char *path, Arena *arena) {
    const char *folder = path;

    for (int level = 0; level < 2; level++) {
        struct dirent **entries = NULL;

        folder = path_parent(folder, arena);
        int count = scandir(folder, &entries, NULL, alphasort);
        for (int i = 0; i < count; i++) {
            const char *name = path_from(folder, entries[i]->d_name, arena);

            if (endswith(name, ".cu"))
                *array_push(arena, commands) = default_command(canonical_path(name, arena), arena);
            free(entries[i]);
        }
        free((void *)entries);
    }
}

static CompileCommand choose(CompileCommands commands, const char *path, Sources *sources) {
    array_foreach (command, &commands)
        if (streq(command->source, path))
            return *command;
    if (commands.count == 0 && !endswith(path, ".cu"))
        add_neighbours(&commands, path, sources->arena);
    array_foreach (command, &commands)
        if (source_includes(command->source, path, command->words, command->directory, sources))
            return *command;
    return is_cuda_file(path) ? default_command(path, sources->arena) : (CompileCommand){0};
}

const char *database_find(CompileCommand *command, const char *path, const char *folder,
                          Sources *sources) {
    const char *database = locate(path, folder, sources->arena);
    CompileCommands commands = {0};
    const char *problem = database ? read_database(&commands, database, sources->arena) : NULL;

    *command = problem ? (CompileCommand){0} : choose(commands, path, sources);
    command->database = database;
    return problem;
}
