/*
 * The module's id is part of every internal name. cudafe++ makes it and cicc reads it, which would
 * put one after the other. So cicc starts on a guess: the last compile's id, or the one that it
 * makes itself, which differs only where the host and the device see different first names. A wrong
 * guess is found out, and that cicc runs again.
 */

#include "client/launcher/nvcc/device.h"

#include <fnmatch.h>

#include "client/launcher/nvcc/parts.h"
#include "client/launcher/tools.h"
#include "protocol/base/io.h"
#include "protocol/subcommand.h"

#define MODULE_ID_OPTION "--module_id_file_name"
#define MAKE_MODULE_ID "--gen_module_id_file"
#define SEED_OPTION "--frandom-seed"
#define FIRST_VERSION_WITH_SEED 13

typedef struct DeviceStep {
    const NvccCommand *command;
    bool makes_own_id;
    Bytes assumed_id;
} DeviceStep;

const NvccCommand *device_command(const Action *action) {
    return ((const DeviceStep *)action->context)->command;
}

/* The tools. */

static const char *find_tool(NvccUnit *unit, Tool tool) {
    const char *name = tool_names[tool];

    array_foreach (command, &unit->commands)
        if (command->words.count > 0 && streq(basename(command->words.items[0]), name))
            name = command->words.items[0];
    if (!strchr(name, '/'))
        dependencies_add_fact(&unit->manifest.dependencies, FACT_PROGRAM, name);
    return environment_find_program(unit->environment, name, tool_is_real, &unit->session->arena);
}

int device_find_tools(NvccUnit *unit) {
    static const Tool tools[] = {TOOL_CUDAFE, TOOL_CICC, TOOL_PTXAS, TOOL_FATBINARY};
    ToolFiles files = {0};

    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        *array_push(&unit->session->arena, &files) =
            (ToolFile){tools[i], find_tool(unit, tools[i])};

    /* It joins the parts. Without it they are assembled whole. */
    const char *nvlink = unit->session->split ? find_tool(unit, TOOL_NVLINK) : NULL;
    if (nvlink && tool_is_binary(nvlink))
        *array_push(&unit->session->arena, &files) = (ToolFile){TOOL_NVLINK, nvlink};
    return tools_select(&unit->manifest.dependencies, files, &unit->toolkit);
}

static unsigned long major_version(Strings preprocess) {
    array_foreach (word, &preprocess) {
        const char *number = startswith(*word, "-D__CUDACC_VER_MAJOR__=");

        if (number)
            return strtoul(number, NULL, 10);
    }
    return 0;
}

/*
 * A source without an external name gets the process's number into its id, unless there is a seed.
 * With relocatable code the id is in global symbols, so two compiles of one source need two seeds.
 */
const char *device_choose_seed(const NvccUnit *unit) {
    Strings preprocess = unit->commands.items[0].words;
    Session *session = unit->session;

    array_foreach (command, &unit->commands)
        if (strings_contain(&command->words, SEED_OPTION))
            return NULL;
    if (major_version(preprocess) < FIRST_VERSION_WITH_SEED)
        return NULL;
    if (!strings_contain(&preprocess, "-D__CUDACC_RDC__"))
        return "1";

    const char *flags = hash_of(record_key(session, preprocess), &session->arena);
    const char *both = arena_printf(&session->arena, "%s%s", flags, unit->destination);
    const char *hash = hash_of(bytes_of_string(both), &session->arena);
    return arena_printf(&session->arena, "%lu",
                        strtoul(arena_copy(&session->arena, BYTES(hash, 7)), NULL, 16) + 1);
}

/* The request. */

/* Debug info has it, and so has any IR. */
static bool records_directory(const NvccCommand *command) {
    static const char *const options[] = {"-g",    "-generate-line-info", "-lto",
                                          "-olto", "--emit-optix-ir",     NULL};

    array_foreach (word, &command->words)
        if (command->kind == NVCC_CICC && name_index(options, *word) >= 0)
            return true;
    return false;
}

static void describe_front_end(CompileRequest *request, const NvccUnit *unit,
                               const NvccCommand *command) {
    Arena *arena = &unit->session->arena;

    if (unit->module_id.seed) {
        *array_push(arena, &request->arguments) = SEED_OPTION;
        *array_push(arena, &request->arguments) = unit->module_id.seed;
    }
    if (records_directory(command))
        request->directory = fact_value(FACT_DIRECTORY, "", unit->environment, arena);

    request->terminal = unit->session->terminal;
    for (const char *const *name = subcommand_variables; request->terminal && *name; name++)
        if (environment_get(unit->environment, *name))
            *array_push(arena, &request->environment) =
                arena_printf(arena, "%s=%s", *name, environment_get(unit->environment, *name));
}

static CompileRequest make_request(const Action *action) {
    const NvccUnit *unit = unit_of(action);
    const DeviceStep *step = action->context;
    const NvccCommand *command = step->command;
    Arena *arena = &unit->session->arena;
    Strings words = words_expand(command->words, "", arena);
    CompileRequest request = unit->toolkit;

    request.program = basename(words.items[0]);
    request.name = unit->source;
    if (command->kind == NVCC_CUDAFE || command->kind == NVCC_CICC)
        describe_front_end(&request, unit, command);
    if (step->makes_own_id)
        *array_push(arena, &request.arguments) = MAKE_MODULE_ID;
    for (size_t i = 1; i < words.count; i++)
        *array_push(arena, &request.arguments) = words.items[i];

    array_foreach (file, &action->inputs)
        *array_push(arena, &request.inputs) = (Input){(*file)->name, .data = (*file)->data};
    if (command->kind == NVCC_PTXAS && request.inputs.count > 0)
        request.sources = ptx_describe_sources(unit->session, request.inputs.items[0].data);
    array_foreach (file, &action->outputs)
        *array_push(arena, &request.outputs) = (*file)->name;

    if (step->makes_own_id)
        *array_push(arena, &request.outputs) = unit->module_id.file->name;
    else if (action->awaits)
        *array_push(arena, &request.inputs) =
            (Input){unit->module_id.file->name, .data = step->assumed_id};
    return request;
}

/* Running. */

/* Once made, a choice stays for as long as it is right, since it is part of cicc's key. */
static void guess_id(ModuleId *id, DeviceStep *step) {
    bool is_known = file_is_ready(id->file);

    if (!id->guess)
        id->guess = is_known ? (const char *)id->file->data.data : "";
    step->makes_own_id = !*id->guess;
    step->assumed_id = bytes_of_string(id->guess);
}

static int start_step(Action *action) {
    DeviceStep *step = action->context;

    if (action->awaits)
        guess_id(&unit_of(action)->module_id, step);

    CompileRequest request = make_request(action);
    if (unit_of(action)->session->split)
        parts_ask_for(action, step->command, &request);
    action_submit(action, &request);
    return 0;
}

static void correct_guess(NvccUnit *unit) {
    unit->module_id.guess = (const char *)unit->module_id.file->data.data;
    array_foreach (action, &unit->graph.actions)
        if ((*action)->state != ACTION_WAITING && (*action)->state != ACTION_DONE &&
            (*action)->state != ACTION_DROPPED && (*action)->awaits == unit->module_id.file)
            action_restart(*action);
}

/* cicc's own cannot be right if the id ends in a process's number. */
static void take_id(NvccUnit *unit) {
    ModuleId *id = &unit->module_id;
    const char *real = (const char *)id->file->data.data;

    if (id->guess && (*id->guess ? !streq(id->guess, real)
                                 : fnmatch("*_????????_+([0-9])", real, FNM_EXTMATCH) == 0))
        correct_guess(unit);
}

static int conclude_step(Action *action) {
    NvccUnit *unit = unit_of(action);
    const DeviceStep *step = action->context;
    const BytesList *blobs =
        &(BytesList){action->reply->blobs.items, parts_take(action, step->command)};
    const File *id = unit->module_id.file;

    if (action->status != 0)
        return 0;
    if (blobs->count != 1 + action->outputs.count + step->makes_own_id)
        return session_decline(unit->session, LAUNCH_SERVICE_ERROR, "the daemon left out a file");
    for (size_t i = 0; i < action->outputs.count; i++)
        action->outputs.items[i]->data = blobs->items[1 + i];

    if (id && id->maker == action)
        take_id(unit);
    else if (id && step->makes_own_id && !bytes_equal(blobs->items[blobs->count - 1], id->data))
        correct_guess(unit);
    return 0;
}

static const ActionType step_type = {start_step, conclude_step};

/* Setting up. */

static void loosen_module_id(Action *action, DeviceStep *step) {
    const char *word = nvcc_command_value(step->command, MODULE_ID_OPTION);
    Files inputs = TAKE(action->inputs, (Files){0});
    NvccUnit *unit = unit_of(action);

    array_foreach (file, &inputs)
        if (word && streq((*file)->name, word + 1))
            action->awaits = unit->module_id.file = *file;
        else
            *array_push(&unit->session->arena, &action->inputs) = *file;
}

static const char *label_of(const NvccCommand *command, Arena *arena) {
    const char *program = basename(command->words.items[0]);
    const char *arch = nvcc_command_value(command, "-arch");

    array_foreach (word, &command->words)
        arch = arch ?: startswith(*word, "-arch=");
    return arch ? arena_printf(arena, "%s %s", program, arch) : program;
}

int device_set_up(Action *action) {
    NvccUnit *unit = unit_of(action);
    Arena *arena = &unit->session->arena;
    DeviceStep *step = arena_new(arena, DeviceStep, 1);

    step->command = action->context;
    action->context = step;
    action->type = &step_type;
    action->label = label_of(step->command, arena);
    loosen_module_id(action, step);
    if (records_directory(step->command))
        dependencies_add_fact(&unit->manifest.dependencies, FACT_DIRECTORY, "cicc");

    CompileRequest request = make_request(action);
    const char *refusal = subcommand_check(&request, arena);
    return refusal ? session_decline(unit->session, LAUNCH_UNSUPPORTED_OPTION, "%s", refusal) : 0;
}
