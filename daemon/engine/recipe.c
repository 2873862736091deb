#include "daemon/engine/recipe.h"

#include "daemon/request/tool_options.h"
#include "daemon/util/log.h"

/* Raise it when the daemon changes what a key stands for. The worker's source counts by itself. */
#define RECIPE_VERSION "1"

#define NVVM_TOOLS (TOOL_BIT(TOOL_NVVM) | TOOL_BIT(TOOL_LIBDEVICE))

static const ToolSet tools_of_step[STEP_COUNT] = {
    [STEP_PREPARE] = NVVM_TOOLS,
    [STEP_VERIFY] = NVVM_TOOLS,
    [STEP_CODEGEN] = NVVM_TOOLS,
    [STEP_ASSEMBLE] = TOOL_BIT(TOOL_PTXAS),
    [STEP_LINK] =
        NVVM_TOOLS | TOOL_BIT(TOOL_PTXAS) | TOOL_BIT(TOOL_NVLINK) | TOOL_BIT(TOOL_NVJITLINK),
    [STEP_PACK] = TOOL_BIT(TOOL_FATBINARY),
    [STEP_EMBED] = TOOL_BIT(TOOL_CUDART),
};

static ToolSet tools_used_by(const JobSpec *spec) {
    /* LLVM's back end writes the PTX version that ptxas takes. */
    bool asks_ptxas = spec->step == STEP_CODEGEN && spec->backend == BACKEND_LLVM;

    return tools_of_step[spec->step] | (asks_ptxas ? TOOL_BIT(TOOL_PTXAS) : 0);
}

ToolSet tools_needed_by(const JobSpec *spec) {
    switch (spec->step) {
    case STEP_PREPARE:
    case STEP_VERIFY:
    case STEP_CODEGEN:
        return spec->no_libdevice ? TOOL_BIT(TOOL_NVVM) : NVVM_TOOLS;
    case STEP_ASSEMBLE:
    case STEP_PACK:
        return tools_of_step[spec->step];
    default:
        return 0;
    }
}

static Digest key_of(const Recipe *recipe, const Toolkit *toolkit) {
    _cleanup_(buffer_deinit) Buffer fields = {0};

    key_add_field(&fields, 'v', bytes_of_string(RECIPE_VERSION));
    key_add_field(&fields, 's', bytes_of_string(step_names[recipe->step]));
    key_add_field(&fields, 'w', digest_bytes(&toolkit->tools[TOOL_WORKER].file.digest));
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        if (recipe->tools & TOOL_BIT(tool))
            key_add_field(&fields, 't', digest_bytes(&toolkit->tools[tool].file.digest));
    /* ptxas writes the name that it was run by into the cubin. */
    if ((recipe->tools & TOOL_BIT(TOOL_PTXAS)) && toolkit->tools[TOOL_PTXAS].path)
        key_add_field(&fields, 'n', bytes_of_string(basename(toolkit->tools[TOOL_PTXAS].path)));
    key_add_field(&fields, 'o', buffer_bytes(&recipe->spec));
    array_foreach (input, &recipe->inputs)
        key_add_field(&fields, 'i', digest_bytes(&input->digest));
    if (fields.failed)
        out_of_memory();
    return digest_of(buffer_bytes(&fields));
}

void recipe_init(Recipe *recipe, JobSpec spec, Artifacts inputs, const Toolkit *toolkit) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    *recipe = (Recipe){.step = spec.step, .inputs = inputs, .tools = tools_used_by(&spec)};
    recipe->spoils_worker =
        spec.step != STEP_PREPARE && first_undocumented_option(&spec.nvvm_options);
    array_foreach (input, &inputs) {
        *array_push(&arena, &spec.inputs) = input->input;
        recipe->input_size += input->input.data.size;
    }
    if (schema_encode(&job_spec_schema, &spec, &recipe->spec) < 0)
        out_of_memory();
    recipe->key = key_of(recipe, toolkit);
}

void recipe_deinit(Recipe *recipe) {
    buffer_deinit(&recipe->spec);
}
