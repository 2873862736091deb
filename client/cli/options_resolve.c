/* Works out what a command line leaves unsaid, and refuses what cannot be meant. */

#include <sys/stat.h>

#include "client/cli/gpu.h"
#include "client/cli/options.h"

static bool is_standard(const char *path) {
    return path && streq(path, "-");
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const InputFile *const *)a)->name, (*(const InputFile *const *)b)->name);
}

/* A name is part of the key, so folders are left out, unless they alone tell two inputs apart. */
static void name_inputs(Options *options) {
    size_t count = options->inputs.count;
    InputFile **sorted = arena_new(options->arena, InputFile *, count);

    for (size_t i = 0; i < count; i++) {
        InputFile *input = sorted[i] = &options->inputs.items[i];

        input->name = is_standard(input->path) ? "<stdin>" : basename(input->path);
    }
    qsort(sorted, count, sizeof(InputFile *), compare_names);
    for (size_t i = 1; i < count; i++)
        if (streq(basename(sorted[i - 1]->path), basename(sorted[i]->path))) {
            sorted[i - 1]->name = sorted[i - 1]->path;
            sorted[i]->name = sorted[i]->path;
        }
}

const char *options_path_of(const Options *options, const char *name) {
    array_foreach (input, &options->inputs)
        if (streq(input->name, name) && !is_standard(input->path))
            return input->path;
    return name;
}

static const char *default_emit(const Options *options) {
    static const char *const by_extension[][2] = {
        {".ptx", "ptx"},       {".s", "ptx"},       {".cubin", "cubin"},
        {".fatbin", "fatbin"}, {".ltoir", "ltoir"}, {".o", "object"},
        {".obj", "object"},    {".ll", "ir"},       {".sass", "sass"},
    };
    const char *extension = options->output ? strrchr(basename(options->output), '.') : NULL;

    for (size_t i = 0; extension && i < ARRAY_SIZE(by_extension); i++)
        if (strcasecmp(extension, by_extension[i][0]) == 0)
            return by_extension[i][1];
    if (options->header)
        return "object";
    if (options->archs.count > 1)
        return "fatbin";
    /* Only a cubin has registers to report. */
    if (options->flags & NVVMC_JIT || (options->watching && !(options->flags & NVVMC_VERIFY)))
        return "cubin";
    return NULL;
}

static void fill_in_defaults(Options *options) {
    name_inputs(options);
    options->emit = options->emit ?: default_emit(options);

    if (options->flags & NVVMC_VERIFY)
        options->output = NULL;
    else if (!options->output && !options->json && !options->watching)
        options->output = "-";

    if (options->watching)
        options->flags |= NVVMC_REPORT;
    if (options->no_split)
        options->flags &= ~(unsigned)NVVMC_SPLIT;
}

static bool overwrites_input(const Options *options, const char *path) {
    struct stat output, input;

    if (!path || is_standard(path) || stat(path, &output) < 0 || !S_ISREG(output.st_mode))
        return false;
    array_foreach (file, &options->inputs)
        if (stat(file->path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
}

static const char *find_conflict(const Options *options) {
    size_t from_standard_input = 0;

    array_foreach (input, &options->inputs)
        from_standard_input += is_standard(input->path);

    if (options->inputs.count == 0)
        return "no input; name a file, or - for standard input";
    if (from_standard_input > 1)
        return "standard input can be read only once";
    if (options->watching && from_standard_input > 0)
        return "standard input cannot be watched";
    if (options->front_end && options->sources.count == 0)
        return "--before needs --source, to name the files that the command reads";
    if ((options->json || options->watching) &&
        (is_standard(options->output) || is_standard(options->header)))
        return "the report goes to standard output, so the output needs a file";
    if (options->header && options->output && streq(options->header, options->output))
        return "the output and the header need a file each";
    if (overwrites_input(options, options->output) || overwrites_input(options, options->header))
        return "the output would overwrite an input";
    return NULL;
}

static bool is_for_many_gpus(const Options *options) {
    return options->emit && (streq(options->emit, "fatbin") || streq(options->emit, "object"));
}

/* Replaces "native" with architectures, and --device with a UUID. Only this loads the driver. */
static Outcome resolve_gpus(Options *options) {
    bool jit = options->flags & NVVMC_JIT;
    Arena *arena = options->arena;
    Gpus gpus;

    if (options->device && options->archs.count == 0)
        *array_push(arena, &options->archs) = "native";
    if (!options->device && !strings_contain(&options->archs, "native") &&
        !(jit && getenv("CUDA_VISIBLE_DEVICES")))
        return OUTCOME_OK;

    const char *problem = gpus_find(&gpus, arena);
    if (problem)
        return outcome_of(STATUS_DRIVER_ERROR, problem);

    const Gpu *chosen = gpus_pick(&gpus, options->device ?: "0");
    if (!chosen)
        return FAILURE(arena, STATUS_INVALID_OPTION,
                       "--device %s is not one of your %zu visible GPUs; `nvvmc doctor` lists them",
                       options->device, gpus.count);
    if (jit || options->device)
        options_set(options, NVVMC_DEVICE, chosen->uuid);

    Strings given = TAKE(options->archs, (Strings){0});
    bool all = is_for_many_gpus(options) && !options->device && !jit;
    array_foreach (arch, &given)
        array_foreach (gpu, &gpus) {
            const char *name = streq(*arch, "native") ? gpu->arch : *arch;

            if ((all || gpu == chosen) && !strings_contain(&options->archs, name))
                *array_push(arena, &options->archs) = name;
        }
    return OUTCOME_OK;
}

Outcome options_resolve(Options *options) {
    fill_in_defaults(options);

    const char *conflict = find_conflict(options);
    return conflict ? outcome_of(STATUS_INVALID_OPTION, conflict) : resolve_gpus(options);
}
