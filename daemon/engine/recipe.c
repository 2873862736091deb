#include "daemon/engine/recipe.h"

#include "daemon/util/log.h"
#include "protocol/tool_options.h"

/* Raise it when the daemon changes what a key stands for. The worker's source counts by itself. */
#define RECIPE_VERSION "2"

static void add_named(Buffer *fields, const char *name, char tag, Bytes value) {
    key_add_field(fields, KEY_NAME, bytes_of_string(name));
    key_add_field(fields, tag, value);
}

static void add_tools(Buffer *fields, ToolSet tools, const Toolkit *toolkit) {
    const WatchedFile *files = toolkit->tools;

    add_named(fields, "worker", KEY_DIGEST, digest_bytes(&files[TOOL_WORKER].file.digest));
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        if ((tools & TOOL_BIT(tool)) && files[tool].path)
            add_named(fields, tool_names[tool], KEY_DIGEST, digest_bytes(&files[tool].file.digest));
    /* ptxas writes the name that it was run by into the cubin. */
    if ((tools & TOOL_BIT(TOOL_PTXAS)) && files[TOOL_PTXAS].path)
        add_named(fields, "ptxas_name", KEY_TEXT,
                  bytes_of_string(basename(files[TOOL_PTXAS].path)));
}

static void make_key(Recipe *recipe, const Toolkit *toolkit) {
    Buffer *fields = &recipe->fields;

    add_named(fields, "recipe", KEY_TEXT, bytes_of_string(RECIPE_VERSION));
    add_tools(fields, recipe->tools, toolkit);
    key_add_field(fields, KEY_SPEC, buffer_bytes(&recipe->spec));
    recipe->settings_size = fields->size;
    for (size_t i = step_table[recipe->step].unkeyed_inputs; i < recipe->inputs.count; i++)
        key_add_field(fields, KEY_INPUT, digest_bytes(&recipe->inputs.items[i].digest));
    if (fields->failed)
        out_of_memory();
    recipe->key = digest_of(buffer_bytes(fields));
}

void recipe_init(Recipe *recipe, JobSpec spec, Artifacts inputs, const Toolkit *toolkit) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const StepInfo *step = &step_table[spec.step];

    *recipe = (Recipe){
        .step = spec.step,
        .inputs = inputs,
        .tools = step->tools | (spec.backend == BACKEND_LLVM ? step->llvm_tools : 0),
        .is_portable = step->place == IN_WORKER_OR_FARM && spec.backend != BACKEND_LLVM,
        /* An undocumented libNVVM option outlives its compile. */
        .single_use_worker =
            !step->ignores_nvvm_options && first_undocumented_option(&spec.nvvm_options),
    };
    array_foreach (input, &inputs) {
        *array_push(&arena, &spec.inputs) = input->input;
        recipe->input_size += input->input.data.size;
    }
    if (schema_encode(&job_spec_schema, &spec, &recipe->spec) < 0)
        out_of_memory();
    make_key(recipe, toolkit);
}

void recipe_deinit(Recipe *recipe) {
    buffer_deinit(&recipe->spec);
    buffer_deinit(&recipe->fields);
}
