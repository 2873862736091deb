#include "client/launcher/nvcc/host.h"

#include "client/launcher/nvcc/device.h"
#include "client/launcher/nvcc/fatbin_source.h"
#include "client/launcher/nvcc/host_key.h"
#include "client/launcher/object.h"
#include "client/launcher/quoted_lines.h"
#include "client/launcher/trace.h"

enum { INPUT_SOURCE, INPUT_STUB, INPUT_FATBIN_SOURCE, HOST_INPUTS };

/* An object that knows nothing of lines still serves after one has been inserted. */
typedef struct HostCompile {
    const NvccCommand *command;
    const char *fatbin_name;
    Manifest exact, placeless;
    bool may_be_placeless;
} HostCompile;

static void open_manifest(Manifest *manifest, const Action *action, bool with_lines) {
    const HostCompile *host = action->context;
    const NvccUnit *unit = unit_of(action);
    Arena *arena = &unit->session->arena;
    Strings key = {0};

    *array_push(arena, &key) = with_lines ? "nvcc host" : "nvcc host without lines";
    array_foreach (input, &action->inputs)
        *array_push(arena, &key) = host_text_hash(unit->session, (*input)->data, with_lines);
    array_foreach (word, &host->command->words)
        *array_push(arena, &key) = *word;
    manifest_init(manifest, unit->session, unit->environment, key);
    manifest->is_shared = true;
}

/* 1 for a hit. */
static int look_up(Action *action, Manifest *manifest, bool with_lines) {
    CommandResult result;

    open_manifest(manifest, action, with_lines);
    int r = manifest_find(manifest, &result);
    if (r <= 0 || result.files.count != 1)
        return MIN(r, 0);

    action->use = CACHE_HIT;
    action->messages = result.messages;
    action->outputs.items[0]->data = result.files.items[0];
    dependencies_add_all(&unit_of(action)->manifest.dependencies, &manifest->dependencies);
    return 1;
}

/* The stub's line markers name it as cicc was told to, which under nvcc is by its path. */
static Bytes with_own_path(Session *session, const File *stub) {
    const char *marker = arena_printf(&session->arena, "# 1 \"%s\"", stub->name);
    Buffer text = {0};
    Bytes line;

    for (Bytes rest = stub->data; bytes_next_line(&rest, &line); buffer_add_string(&text, "\n"))
        if (bytes_equal(line, bytes_of_string(marker)))
            buffer_printf(&text, "# 1 \"%s/%s\"", session->folder, stub->name);
        else
            buffer_add(&text, line);
    return session_take_buffer(session, &text);
}

static int run_compiler(Action *action) {
    const HostCompile *host = action->context;
    const NvccUnit *unit = unit_of(action);
    File *const *inputs = action->inputs.items;
    Session *session = unit->session;

    if (!session_folder(session) ||
        session_write_file(session, inputs[INPUT_SOURCE]->name, inputs[INPUT_SOURCE]->data) < 0 ||
        session_write_file(session, inputs[INPUT_STUB]->name,
                           with_own_path(session, inputs[INPUT_STUB])) < 0 ||
        session_write_file(session, host->fatbin_name, inputs[INPUT_FATBIN_SOURCE]->data) < 0)
        return -ECANCELED;

    const char *prefix = arena_printf(&session->arena, "%s/", session->folder);
    return action_spawn(action, words_expand(host->command->words, prefix, &session->arena),
                        unit->environment);
}

static int start_host(Action *action) {
    HostCompile *host = action->context;
    const File *source = action->inputs.items[INPUT_SOURCE];
    bool is_clang = strings_contain(&device_command(source->maker)->words, "--clang");

    host->may_be_placeless = host_options_are_placeless(host->command->words) &&
                             host_text_is_placeless(source->data, is_clang);

    int r = host->may_be_placeless ? look_up(action, &host->placeless, false) : 0;
    r = r ?: look_up(action, &host->exact, true);
    return r == 0 ? run_compiler(action) : MIN(r, 0);
}

/* A wrapper or a configuration file can add options that no command shows. */
static bool shows_places(Bytes object) {
    return bytes_contain(object, ".debug_line") || bytes_contain(object, "__ubsan_") ||
           bytes_contain(object, "__asan_");
}

static int store(Action *action, Bytes object) {
    HostCompile *host = action->context;
    Bytes source = action->inputs.items[INPUT_SOURCE]->data;
    bool is_silent = action->messages.output.size + action->messages.errors.size == 0;
    bool has_places = !host_options_are_placeless(host->command->words) || shows_places(object);
    Manifest *manifest =
        host->may_be_placeless && is_silent && !has_places ? &host->placeless : &host->exact;
    Dependencies *dependencies = &manifest->dependencies;

    if (trace_collect(dependencies, action->process.trace, action->inputs.items[INPUT_STUB]->name,
                      HOST_OBJECT) < 0)
        return -ECANCELED;
    /* The assembler too reads files as streams. */
    if (!is_silent && !bytes_contain(source, ".incbin") && !bytes_contain(source, ".include"))
        depend_on_quoted_lines(dependencies, action->messages.errors);
    if (has_places)
        dependencies_add_fact(dependencies, FACT_DIRECTORY, "the host compiler");

    manifest_store(manifest, &(CommandResult){action->messages, {&object, 1}});
    dependencies_add_all(&unit_of(action)->manifest.dependencies, dependencies);
    return 0;
}

static int conclude_host(Action *action) {
    Session *session = unit_of(action)->session;
    Bytes *object = &action->outputs.items[0]->data;

    if (action->use == CACHE_HIT || action->status != 0)
        return 0;
    if (session_read_file(session, HOST_OBJECT, object) < 0)
        return -ECANCELED;
    if (bytes_contain(*object, HOST_OBJECT_STEM))
        return session_decline(session, LAUNCH_SIDE_OUTPUT, "the object holds its own name");
    return store(action, *object);
}

enum { JOIN_OBJECT, JOIN_EMPTY, JOIN_REAL };

/* The object is nvcc's only if the two sources differ in nothing but their data. */
static int join_fatbin(Action *action) {
    Session *session = unit_of(action)->session;
    File *const *inputs = action->inputs.items;
    FatbinSource empty, real;
    Buffer joined = {0};

    int r = fatbin_source_parse(&empty, session, inputs[JOIN_EMPTY]->data)
                ?: fatbin_source_parse(&real, session, inputs[JOIN_REAL]->data);
    if (r == 0 && !bytes_equal(empty.rest, real.rest))
        r = -EBADMSG;
    r = r
            ?: object_fill_section(inputs[JOIN_OBJECT]->data, real.section, empty.data, real.data,
                                   &joined);
    action->outputs.items[0]->data = session_take_buffer(session, &joined);
    if (r < 0)
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND,
                               "the fatbin cannot be put into the host's object");
    return 0;
}

static const ActionType host_type = {start_host, conclude_host};
static const ActionType join_type = {join_fatbin, .needs_no_slot = true};

/* The same command without images, whose output is in the same toolkit's words. */
static int add_empty_fatbin(Graph *graph, const File *real, File **empty) {
    Arena *arena = &graph->session->arena;
    NvccCommand *command = arena_new(arena, NvccCommand, 1);
    Action *action = graph_add(graph, NULL, command, NULL);

    command->kind = NVCC_FATBINARY;
    array_foreach (word, &device_command(real->maker)->words)
        if (startswith(*word, "--embedded-fatbin="))
            *array_push(arena, &command->words) = "--embedded-fatbin=nvvmd-empty.c";
        else if (!startswith(*word, "--image") && !startswith(*word, "--ident="))
            *array_push(arena, &command->words) = *word;
    *empty = action_add_output(action, "nvvmd-empty.c");
    action->rank = NVCC_FATBINARY;

    int r = device_set_up(action);
    action->label = NULL;
    return r;
}

static int take_fatbin_apart(Action *compile) {
    Graph *graph = compile->graph;
    Arena *arena = &graph->session->arena;
    File **fatbin = &compile->inputs.items[INPUT_FATBIN_SOURCE], *real = *fatbin;

    /* It has to stand before the compile that reads it. */
    graph->actions.count--;
    if (add_empty_fatbin(graph, real, fatbin) < 0)
        return -ECANCELED;
    *array_push(arena, &graph->actions) = compile;

    Action *join = graph_add(graph, &join_type, NULL, NULL);
    compile->outputs.items[0]->name = "/object without its fatbin";
    *array_push(arena, &join->inputs) = compile->outputs.items[0];
    *array_push(arena, &join->inputs) = *fatbin;
    *array_push(arena, &join->inputs) = real;
    action_add_output(join, HOST_OBJECT);
    return 0;
}

/* Such an object has the compiler's IR, and the fatbin is somewhere in that. */
static bool is_for_lto(const NvccCommand *command) {
    array_foreach (word, &command->words)
        if (startswith(*word, "-flto"))
            return true;
    return false;
}

int host_set_up(Action *action) {
    Session *session = unit_of(action)->session;
    HostCompile *host = arena_new(&session->arena, HostCompile, 1);

    host->command = action->context;
    action->context = host;
    action->type = &host_type;
    action->label = "the host compiler";

    const char *option = host_option_with_side_file(host->command->words);
    if (option)
        return session_decline(session, LAUNCH_SIDE_OUTPUT, "%s needs a file beside the object",
                               option);
    if (action->inputs.count != HOST_INPUTS)
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND,
                               "the host compiler has other inputs than usual");
    host->fatbin_name = action->inputs.items[INPUT_FATBIN_SOURCE]->name;
    return is_for_lto(host->command) ? 0 : take_fatbin_apart(action);
}
