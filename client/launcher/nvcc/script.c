#include "client/launcher/nvcc/script.h"

#include <ctype.h>

#include "client/launcher/base_folder.h"
#include "client/launcher/nvcc/shell.h"

#define DEPFILE_LINE "-- Filter Dependencies -- > "

static const char *const tool_programs[] = {"cudafe++", "cicc", "ptxas", "fatbinary", NULL};
static const char *const output_options[] = {
    "-o", "-olto", "--gen_c_file_name", "--gen_device_file_name", "--stub_file_name", NULL,
};
static const char marks[] = {TEMPORARY_PATH, TEMPORARY_NAME, '\0'};

typedef struct Parser {
    Script *script;
    Session *session;
    Arena *arena;
    Strings settings;
    NvccCommands unit; /* the open one */
    bool has_shell_commands, has_device_output, has_depfile;
} Parser;

const char *nvcc_command_value(const NvccCommand *command, const char *option) {
    for (size_t i = 1; i + 1 < command->words.count; i++)
        if (streq(command->words.items[i], option))
            return command->words.items[i + 1];
    return NULL;
}

const char *script_expand(Session *session, const char *text) {
    Buffer expanded = {0};

    if (strpbrk(text, marks) && !session_folder(session))
        return NULL;
    for (; *text; text++)
        if (*text == TEMPORARY_PATH)
            buffer_printf(&expanded, "%s/tmpxft", session->folder);
        else
            buffer_add(&expanded, *text == TEMPORARY_NAME ? BYTES("tmpxft", 6) : BYTES(text, 1));
    return (const char *)session_take_buffer(session, &expanded).data;
}

/* One command. */

static bool is_temporary(const char *word, const char *ending) {
    return word && word[0] == TEMPORARY_PATH && endswith(word, ending);
}

static NvccKind kind_of(const NvccCommand *command) {
    const Strings *words = &command->words;
    const char *output = nvcc_command_value(command, "-o");
    int tool = name_index(tool_programs, basename(words->items[0]));

    if (tool >= 0)
        return (NvccKind)(NVCC_CUDAFE + tool);
    /* The host compiler's commands end in: INPUT -o OUTPUT */
    if (words->count < 4 || output != words->items[words->count - 1])
        return NVCC_OTHER;
    if (strings_contain(words, "-E") &&
        (is_temporary(output, ".cpp1.ii") || is_temporary(output, ".cpp4.ii")))
        return NVCC_PREPROCESS;
    if (strings_contain(words, "-c") &&
        is_temporary(words->items[words->count - 3], ".cudafe1.cpp"))
        return NVCC_HOST;
    return NVCC_OTHER;
}

/* Where the name of an output begins in the word, or NULL. */
static const char *output_in(const NvccCommand *command, const char *const *word) {
    if (name_index(output_options, word[-1]) >= 0)
        return **word == TEMPORARY_NAME ? NULL : *word;
    if (streq(word[-1], "--module_id_file_name"))
        return strings_contain(&command->words, "--gen_module_id_file") ? *word : NULL;
    return startswith(*word, "--embedded-fatbin=") ?: startswith(*word, "--create=");
}

/* After the mark come a dash, a number and an underscore. */
static const char *temporary_name(const char *mark) {
    return mark + 1 + strspn(mark + 1, "-0123456789") + (strchr(mark, '_') != NULL);
}

static void name_file(NvccCommand *command, const char **word, Arena *arena) {
    const char *mark = strpbrk(*word, marks), *output = output_in(command, word);
    const char *place = output ?: mark;

    if (!place)
        return;

    const char *name = temporary_name(place);
    if (output && (command->kind == NVCC_HOST || *output != TEMPORARY_PATH)) {
        command->destination = output;
        name = command->kind == NVCC_HOST ? HOST_OBJECT : basename(output);
    }

    bool is_file = *place != TEMPORARY_NAME;
    if (is_file)
        *array_push(arena, output ? &command->outputs : &command->inputs) = name;
    *word = arena_printf(arena, "%.*s%.*s%s", (int)(place - *word), *word, is_file, marks, name);
}

static const char *rebase(Session *session, const char *word, const char *previous) {
    const char *path = startswith(word, "-I") ?: startswith(word, "--ident=") ?: word;
    const char *rest = base_folder_rest(session, path);

    /* This one only tells sources apart, in the module's id. */
    if (!rest || streq(previous, "--orig_src_path_name"))
        return rest ?: word;
    return arena_printf(&session->arena, "%.*s%s", (int)(path - word), word,
                        base_folder_relative(session, path));
}

static void name_files(Parser *parser, NvccCommand *command) {
    for (size_t i = 1; i < command->words.count; i++) {
        const char **word = &command->words.items[i];

        name_file(command, word, parser->arena);
        *word = rebase(parser->session, *word, word[-1]);
    }
}

/* One unit. */

/* cudafe++'s output includes cicc's stub, which includes fatbinary's output. */
static void add_included_files(Parser *parser, NvccCommand *host) {
    array_foreach (command, &parser->unit)
        if (command->kind == NVCC_CUDAFE)
            *array_push(parser->arena, &host->inputs) =
                nvcc_command_value(command, "--stub_file_name") ?: "";
    array_foreach (command, &parser->unit)
        if (command->kind == NVCC_FATBINARY && command->outputs.count == 1)
            *array_push(parser->arena, &host->inputs) = command->outputs.items[0];
}

static void add_part(Parser *parser, ScriptPart part) {
    *array_push(parser->arena, &parser->script->parts) = part;
}

static void add_to_unit(Parser *parser, NvccCommand command) {
    name_files(parser, &command);
    if (command.kind == NVCC_HOST)
        add_included_files(parser, &command);
    *array_push(parser->arena, &parser->unit) = command;

    if (command.destination && command.kind != NVCC_DEPFILE) {
        add_part(parser, (ScriptPart){.unit = TAKE(parser->unit, (NvccCommands){0})});
        parser->has_device_output |= command.kind != NVCC_HOST;
    }
}

static void add_depfile(Parser *parser, const char *path) {
    NvccCommand depfile = {NVCC_DEPFILE, .destination = path};

    array_foreach (command, &parser->unit)
        if (command->kind == NVCC_PREPROCESS)
            *array_push(parser->arena, &depfile.inputs) = command->outputs.items[0];
    *array_push(parser->arena, &depfile.outputs) = "/depfile";
    add_to_unit(parser, depfile);
    parser->has_depfile = true;
}

/* The script. */

static int refuse(Parser *parser, const char *line) {
    return session_decline(parser->session, LAUNCH_UNSUPPORTED_COMMAND,
                           "a command of nvcc's is not understood: %.60s",
                           arena_copy(parser->arena, BYTES(line, strcspn(line, marks))));
}

static bool is_setting(const char *line) {
    const char *at = line;

    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    return at > line && *at == '=';
}

/* With --threads in a variable or a file, each command's messages go to files, which nvcc then
 * prints. */
static void cut_redirections(Script *script, char *line) {
    char *found = strstr(line, (const char[]){' ', '>', ' ', TEMPORARY_PATH, '\0'});

    if (found && endswith(found, "_stderr")) {
        *found = '\0';
        script->has_threads = true;
    }
}

static int parse_command(Parser *parser, const char *line) {
    Script *script = parser->script;
    NvccCommand command = {0};
    bool is_open = parser->unit.count > 0;

    if (parser->settings.count > 0)
        script->environment = environment_with(script->environment,
                                               TAKE(parser->settings, (Strings){0}), parser->arena);

    bool is_plain = shell_split(line, script->environment, &command.words, parser->arena);
    command.kind = is_plain ? kind_of(&command) : NVCC_OTHER;
    /* From sm_90 on, nvcc has ptxas check the PTX that it has written. */
    if (!is_open && command.kind == NVCC_PTXAS && !strpbrk(line, marks)) {
        if (!parser->session->is_preview)
            add_part(parser, (ScriptPart){.shell_command = line});
        return 0;
    }
    /* A preview is of one architecture's PTX, so the host's text would only add to the depfile. */
    if (is_open && command.kind == NVCC_PREPROCESS && parser->session->is_preview &&
        is_temporary(nvcc_command_value(&command, "-o"), ".cpp4.ii"))
        return 0;
    if (is_open ? command.kind != NVCC_OTHER : command.kind == NVCC_PREPROCESS) {
        add_to_unit(parser, command);
    } else if (is_open || startswith(line, "--") || strstr(line, SOURCE_OPTION)) {
        return refuse(parser, line);
    } else {
        add_part(parser, (ScriptPart){.shell_command = line});
        parser->has_shell_commands = true;
    }
    return 0;
}

static int parse_line(Parser *parser, char *text) {
    const char *line = startswith(text, "#$ ");
    bool is_open = parser->unit.count > 0;

    if (!line && is_open)
        return refuse(parser, text);
    if (!line) {
        add_part(parser, (ScriptPart){.message = arena_printf(parser->arena, "%s\n", text)});
        return 0;
    }

    cut_redirections(parser->script, text);
    if (is_setting(line))
        *array_push(parser->arena, &parser->settings) = line;
    else if (startswith(line, DEPFILE_LINE) && is_open)
        add_depfile(parser, line + strlen(DEPFILE_LINE));
    else if (!startswith(line, "rm ") || line[strlen("rm ")] != TEMPORARY_PATH)
        return parse_command(parser, line);
    return 0;
}

int script_parse(Script *script, Session *session, Bytes text) {
    Parser parser = {script, session, &session->arena};
    Bytes line;

    *script = (Script){own_environment()};
    if (!bytes_contain(text, SOURCE_OPTION))
        return session_decline(session, LAUNCH_NO_CUDA_SOURCE, "there is no CUDA source");
    while (bytes_next_line(&text, &line))
        if (parse_line(&parser, arena_copy(parser.arena, line)) < 0)
            return -ECANCELED;

    /* The shell's commands would find only the units' objects. */
    if (parser.unit.count > 0 || (parser.has_shell_commands && parser.has_device_output))
        return refuse(&parser, "its last");
    if (parser.has_shell_commands && parser.has_depfile)
        return session_decline(session, LAUNCH_UNSUPPORTED_OPTION,
                               "a depfile is not supported together with a link");
    return 0;
}
