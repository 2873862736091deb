#include "client/launcher/clang/host.h"

#include <elf.h>
#include <glob.h>

#include "client/launcher/clang/local.h"
#include "client/launcher/object.h"

#define PLACEHOLDER "nvvmd: the device code goes here"
#define PLACEHOLDER_NAME "nvvmd-placeholder"
#define IR_FOLDER "nvvmd-ir"
#define FIRST_VERSION_THAT_PRINTS 22

/* clang-format off */
/* With these, more of the object than one section can depend on the device code. */
static const char *const entangling_options[] = {
    "-fembed-bitcode", "-ffat-lto-objects", "-flto", "-fsanitize", "-mcmodel", "-mllvm", NULL,
};
/* With these, the back end reads files. Debug info has each source's hash, so no edit would hit. */
static const char *const unkeyed_options[] = {
    "-R", "-debug-info-kind", "-fbasic-block", "-fmemory-profile", "-fprofile", "-fthinlto",
    "-mlink-", NULL,
};
static const char *const optimising_options[] = {"-O1", "-O2", "-O3", "-Ofast", "-Og", "-Os", "-Oz", NULL};
/* clang-format on */

typedef enum HostRun {
    HOST_PLAIN,
    HOST_FRONT_END, /* only for the key, the messages and the depfile */
    HOST_PRINTING,  /* the whole compile, which gives the key too */
} HostRun;

typedef struct HostCompile {
    const ClangCommand *command;
    HostRun run;
    bool has_started;
} HostCompile;

/* The cache of objects. */

static void open_manifest(Manifest *manifest, const Action *action, Bytes ir) {
    const HostCompile *host = action->context;
    Session *session = action->graph->session;
    Arena *arena = &session->arena;
    Strings key = {0};

    *array_push(arena, &key) = "clang host";
    *array_push(arena, &key) = hash_of(ir, arena);
    /* So an object at which the back end had something to say is never found. */
    *array_push(arena, &key) = hash_of(action->messages.output, arena);
    *array_push(arena, &key) = hash_of(action->messages.errors, arena);
    array_foreach (word, &host->command->words)
        *array_push(arena, &key) = *word;
    manifest_init(manifest, session, own_environment(), key);
    manifest->is_shared = true;
}

/* It depends on the compiler, which is all that was read before the source, and on facts. */
static void store(Action *action, Bytes ir, const Dependencies *all) {
    const char *source = basename(clang_unit_of(action)->commands.source);
    bool is_compiler = true;
    Manifest manifest;

    if (all->uncheckable || bytes_contain(ir, ".incbin") || bytes_contain(ir, ".include"))
        return;
    open_manifest(&manifest, action, ir);
    array_foreach (dependency, &all->list) {
        is_compiler &= !streq(dependency->name, source);
        if (is_compiler || (dependency->kind < FACT_COUNT && dependency->kind != FACT_LISTING))
            *array_push(&all->session->arena, &manifest.dependencies.list) = *dependency;
    }
    manifest_store(&manifest, &(CommandResult){.files = {&action->outputs.items[0]->data, 1}});
}

/* The output is IR, and becomes the object. 1 for a hit. */
static int look_up(Action *action, Dependencies *dependencies) {
    Bytes *output = &action->outputs.items[0]->data;
    CommandResult result;
    Manifest manifest;

    open_manifest(&manifest, action, *output);
    int r = manifest_find(&manifest, &result);
    if (r <= 0 || result.files.count != 1)
        return MIN(r, 0);

    action->use = CACHE_HIT;
    *output = result.files.items[0];
    dependencies_add_all(dependencies, &manifest.dependencies);
    return 1;
}

/* Running. */

/* If the device code is known to be as before, the edit was the host's. */
static bool may_be_cached(const ClangUnit *unit) {
    size_t steps = 0, cached = 0;

    array_foreach (action, &unit->graph.actions)
        if ((*action)->rank == CLANG_PTXAS) {
            steps++;
            cached += (*action)->state == ACTION_DONE && (*action)->use == CACHE_HIT;
        }
    return unit->manifest.change && (steps == 0 || cached < steps);
}

static Strings words_for(const HostCompile *host, Arena *arena) {
    static const char *const printing[] = {"-print-before-pass-number=1", "-print-module-scope",
                                           "-ir-dump-directory=\1" IR_FOLDER};
    Strings words = {0};

    array_foreach (word, &host->command->words)
        if (host->run == HOST_FRONT_END && streq(*word, "-emit-obj")) {
            *array_push(arena, &words) = "-emit-llvm";
            *array_push(arena, &words) = "-disable-llvm-passes";
        } else {
            *array_push(arena, &words) = *word;
        }
    for (size_t i = 0; host->run == HOST_PRINTING && i < ARRAY_SIZE(printing); i++) {
        *array_push(arena, &words) = "-mllvm";
        *array_push(arena, &words) = printing[i];
    }
    return words;
}

static int start_host(Action *action) {
    HostCompile *host = action->context;
    const ClangUnit *unit = clang_unit_of(action);

    if (host->run == HOST_PRINTING && !host->has_started && may_be_cached(unit))
        host->run = HOST_FRONT_END;
    host->has_started = true;
    return clang_local_start(action, words_for(host, &unit->session->arena));
}

/* LLVM picks the file's name, and writes a heading. */
static int take_printed_ir(Session *session, Bytes *ir) {
    _cleanup_(globfree) glob_t found = {0};
    Bytes heading;

    glob(arena_printf(&session->arena, "%s/" IR_FOLDER "/*", session->folder), 0, NULL, &found);
    if (found.gl_pathc != 1)
        return 0;
    if (session_read_file(session, found.gl_pathv[0] + strlen(session->folder) + 1, ir) < 0)
        return -ECANCELED;
    bytes_next_line(ir, &heading);
    return 0;
}

static int conclude_host(Action *action) {
    HostCompile *host = action->context;
    ClangUnit *unit = clang_unit_of(action);
    Dependencies dependencies = {unit->session, own_environment()};
    Bytes ir = {0};

    if (take_printed_ir(unit->session, &ir) < 0 ||
        clang_local_conclude(action, host->command, &dependencies) < 0)
        return -ECANCELED;
    if (action->status == 0 && ir.size > 0)
        store(action, ir, &dependencies);

    int r = action->status == 0 && host->run == HOST_FRONT_END ? look_up(action, &dependencies) : 1;
    if (r > 0) {
        dependencies_add_all(&unit->manifest.dependencies, &dependencies);
        return 0;
    }
    host->run = HOST_PRINTING;
    array_foreach (file, &action->outputs)
        (*file)->data = (Bytes){0};
    action_restart(action);
    return r;
}

static const ActionType host_type = {start_host, conclude_host};

/* The placeholder. */

static int make_placeholder(Action *action) {
    action->outputs.items[0]->data = bytes_of_string(PLACEHOLDER);
    return 0;
}

static const char *section_for(const ClangCommand *command) {
    if (!strings_contain(&command->words, "-fcuda-include-gpubinary"))
        return ".llvm.offloading";
    return strings_contain(&command->words, "-fgpu-rdc") ? "__nv_relfatbin" : ".nv_fatbin";
}

static int join(Action *action) {
    Session *session = action->graph->session;
    File *const *inputs = action->inputs.items;
    const char *section = section_for(action->context);
    Buffer joined = {0};

    /* A source without kernels and device variables embeds nothing. */
    if (bytes_start_with(inputs[0]->data, ELFMAG) && !bytes_contain(inputs[0]->data, section) &&
        !bytes_contain(inputs[0]->data, PLACEHOLDER)) {
        action->outputs.items[0]->data = inputs[0]->data;
        return 0;
    }

    int r = object_fill_section(inputs[0]->data, section, bytes_of_string(PLACEHOLDER),
                                inputs[1]->data, &joined);
    action->outputs.items[0]->data = session_take_buffer(session, &joined);
    if (r < 0)
        return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND,
                               "the device code cannot be put into the host's object");
    return 0;
}

static const ActionType placeholder_type = {make_placeholder, .needs_no_slot = true};
static const ActionType join_type = {join, .needs_no_slot = true};

static void take_device_code_apart(Action *compile, ClangCommand *command) {
    Graph *graph = compile->graph;
    Arena *arena = &graph->session->arena;
    File *real = compile->inputs.items[0];

    /* Under a name of its own, since the packager writes the real file meanwhile. */
    array_foreach (word, &command->words)
        if (endswith(*word, real->name) && strchr(*word, TEMPORARY_PATH))
            *word = arena_printf(arena, "%.*s" PLACEHOLDER_NAME,
                                 (int)(strlen(*word) - strlen(real->name)), *word);

    /* It has to stand before the compile, or it would be dropped when that fails. */
    graph->actions.count--;
    compile->inputs.items[0] =
        action_add_output(graph_add(graph, &placeholder_type, NULL, NULL), PLACEHOLDER_NAME);
    *array_push(arena, &graph->actions) = compile;

    Action *action = clang_add_follower(compile, &join_type, command, NULL);
    *array_push(arena, &action->inputs) = real;
}

/* Older ones may print other IR, or none. */
static bool prints_ir(Strings words) {
    const char **folder = words_value(words, "-resource-dir");

    return folder && strtoul(basename(*folder), NULL, 10) >= FIRST_VERSION_THAT_PRINTS;
}

int clang_host_set_up(Action *action) {
    HostCompile *host = arena_new(&action->graph->session->arena, HostCompile, 1);
    ClangCommand *command = action->context;
    Strings words = command->words;

    host->command = command;
    action->context = host;
    action->type = &host_type;
    action->label = "the host compiler";
    if (action->inputs.count != 1 || !strings_contain(&words, "-emit-obj") ||
        words_find(words, entangling_options))
        return 0;

    take_device_code_apart(action, command);
    /* Without optimisation, the back end is too little of the work to be worth a second run. */
    if (prints_ir(words) && words_find(words, optimising_options) &&
        !words_find(words, unkeyed_options))
        host->run = HOST_PRINTING;
    return 0;
}
