#include "client/cli/options.h"

#include <inttypes.h>

#include "client/cli/arguments.h"
#include "protocol/paths.h"

/* clang-format off */
enum {
    OUTPUT, ARCH, EMIT, LAZY, HEADER, BACKEND, ATOMICS, XNVVM, XPTXAS, KEEP, RELOCATABLE,
    NO_LIBDEVICE, RAW, VERIFY, SPLIT, NO_SPLIT, JIT, DEVICE, TOOLKIT, PRIORITY, TAG, NAME, EXPLAIN,
    JSON, VERBOSE, BEFORE, SOURCE,
    LLC_LEVEL, LLC_ARCH, LLC_TRIPLE, LLC_FEATURES, LLC_FILE_TYPE, LLC_CONTRACT,
};

static const Option table[] = {
    [OUTPUT] = {{"-o", "--output"}, "FILE", "where to write; - is standard output"},
    [ARCH] = {{"-a", "--arch", "-mcpu"}, "ARCH", "sm_90, sm_90a, compute_90, 90 or native; several make a fatbin"},
    [EMIT] = {{"--emit"}, "KIND", "ptx, cubin, ltoir, fatbin, object, ir or sass; default: by -o's extension"},
    [LAZY] = {{"--lazy"}, "FILE", "an input of which only the used parts are linked"},
    [HEADER] = {{"--header"}, "FILE", "with an object, also write a C header that declares its kernels"},
    [BACKEND] = {{"--backend"}, "NAME", "auto, nvvm or llvm"},
    [ATOMICS] = {{"--atomics"}, "MODE", "auto, strict or relaxed: how to read seq_cst read-modify-writes"},
    [XNVVM] = {{"-Xnvvm"}, "OPTION", "pass one argument to libNVVM"},
    [XPTXAS] = {{"-Xptxas"}, "OPTION", "pass one argument to ptxas"},
    [KEEP] = {{"--keep"}, "SYMBOL", "keep a symbol visible"},
    [RELOCATABLE] = {{"--relocatable"}, NULL, "keep external symbols, for a later device link"},
    [NO_LIBDEVICE] = {{"--no-libdevice"}, NULL, "do not link the toolkit's libdevice"},
    [RAW] = {{"--raw"}, NULL, "no preparing and no checks: libNVVM's own answer"},
    [VERIFY] = {{"--verify"}, NULL, "only run libNVVM's verifier"},
    [SPLIT] = {{"--split"}, NULL, "compile and cache kernel by kernel"},
    [NO_SPLIT] = {{"--no-split"}, NULL, "compile the module as a whole"},
    [JIT] = {{"--jit"}, NULL, "make the cubin with the GPU driver, and load it once"},
    [DEVICE] = {{"--device"}, "GPU", "the GPU for --jit and -a native: its number or UUID"},
    [TOOLKIT] = {{"--toolkit"}, "NAME|ROOT", "one of the daemon's CUDA toolkits, or a path with a /"},
    [PRIORITY] = {{"--priority"}, "LEVEL", "interactive, normal or background, among your own work"},
    [TAG] = {{"--tag"}, "TAG", "supersede your unanswered request with this tag"},
    [NAME] = {{"--name"}, "NAME", "what --explain compares under; default: the first input's name"},
    [EXPLAIN] = {{"--explain"}, NULL, "say what was hashed, and what differs from last time"},
    [JSON] = {{"--json"}, NULL, "report as JSON on standard output"},
    [VERBOSE] = {{"-v", "--verbose"}, NULL, "report the cache, the back end and each kernel's resources"},
    [BEFORE] = {{"--before"}, "COMMAND", "a shell command that makes the inputs, such as clang", "watch"},
    [SOURCE] = {{"--source"}, "PATH", "also watch this file, or the source files in this folder", "watch"},
    [LLC_LEVEL] = {{"-O"}, "LEVEL", "as in llc; so are -mcpu, -march, -mtriple, -mattr, -filetype"},
    [LLC_ARCH] = {{"-march", "--march"}, "nvptx64"},
    [LLC_TRIPLE] = {{"-mtriple", "--mtriple"}, "TRIPLE"},
    [LLC_FEATURES] = {{"-mattr", "--mattr"}, "+ptxNN"},
    [LLC_FILE_TYPE] = {{"-filetype", "--filetype"}, "asm"},
    [LLC_CONTRACT] = {{"-fp-contract", "--fp-contract"}, "MODE", "on, fast or off: fuse products and sums where the IR allows, always or never"},
};
/* clang-format on */

static const Usage compile_usage = {
    "[OPTION]... INPUT...",
    "Compiles and links LLVM bitcode or text, PTX, cubins, LTO-IR, fatbins and archives.\n"
    "An input's kind comes from its content. - is standard input, and @FILE has more arguments.",
    table,
    ARRAY_SIZE(table),
};

static const Usage watch_usage = {
    "[OPTION]... INPUT...",
    "Compiles on every save, by kernel, and prints diagnostics and each kernel's registers and\n"
    "spills with their change. An INPUT is IR, or one CUDA source, whose command comes from\n"
    "compile_commands.json if it has one. Ctrl-C ends it.",
    table,
    ARRAY_SIZE(table),
};

void options_set(Options *options, NvvmcOption option, const char *value) {
    *array_push(options->arena, &options->settings) = (Setting){option, value};
}

static void add_input(Options *options, const char *path, bool lazy) {
    *array_push(options->arena, &options->inputs) = (InputFile){.path = path, .lazy = lazy};
}

/* Returns NULL, or the values that this spelling of llc's can have here. */
static const char *apply_llc_option(Options *options, int index, const char *value) {
    switch (index) {
    case LLC_LEVEL: /* libNVVM optimises fully, which is its default, or not at all */
        if (streq(value, "0"))
            options_set(options, NVVMC_NVVM_OPTION, "-opt=0");
        return strchr("0123", value[0]) && !value[1] ? NULL : "0, 1, 2 or 3";
    case LLC_ARCH:
        return streq(value, "nvptx64") ? NULL : "nvptx64";
    case LLC_TRIPLE:
        return startswith(value, "nvptx64") ? NULL : "nvptx64-nvidia-cuda";
    case LLC_FEATURES: /* the toolkit decides the PTX version */
        value = startswith(value, "+ptx");
        return value && *value && !value[strspn(value, "0123456789")] ? NULL : "+ptxNN";
    case LLC_FILE_TYPE:
        options->emit = "ptx";
        return streq(value, "asm") ? NULL : "asm (see --emit for other outputs)";
    default:
        if (streq(value, "off") || streq(value, "fast"))
            options_set(options, NVVMC_NVVM_OPTION, streq(value, "off") ? "-fma=0" : "-fma=1");
        return streq(value, "off") || streq(value, "on") || streq(value, "fast")
                   ? NULL
                   : "fast, on or off";
    }
}

static const char *check_llc_option(Options *options, int index, const char *value) {
    const char *allowed = apply_llc_option(options, index, value);

    return allowed ? arena_printf(options->arena, "%s cannot be \"%s\": use %s",
                                  table[index].names[0], value, allowed)
                   : NULL;
}

static void apply_option(Options *options, int index, const char *value) {
    static const unsigned flags[] = {
        [RELOCATABLE] = NVVMC_RELOCATABLE,
        [NO_LIBDEVICE] = NVVMC_NO_LIBDEVICE,
        [RAW] = NVVMC_RAW,
        [VERIFY] = NVVMC_VERIFY,
        [SPLIT] = NVVMC_SPLIT,
        [JIT] = NVVMC_JIT,
        [EXPLAIN] = NVVMC_EXPLAIN,
        [HEADER] = NVVMC_HEADER,
        [JSON] = NVVMC_REPORT,
        [VERBOSE] = NVVMC_REPORT,
        [SOURCE] = 0,
    };
    Arena *arena = options->arena;

    options->flags |= flags[index];
    /* clang-format off */
    switch (index) {
    case OUTPUT:   options->output = value; break;
    case EMIT:     options->emit = value; break;
    case HEADER:   options->header = value; break;
    case DEVICE:   options->device = value; break;
    case BEFORE:   options->front_end = value; break;
    case JSON:     options->json = true; break;
    case VERBOSE:  options->verbose = true; break;
    case SPLIT:    options->no_split = false; break;
    case NO_SPLIT: options->no_split = true; break;
    case ARCH:     *array_push(arena, &options->archs) = value; break;
    case SOURCE:   *array_push(arena, &options->sources) = value; break;
    case LAZY:     add_input(options, value, true); break;
    case BACKEND:  options_set(options, NVVMC_BACKEND, value); break;
    case ATOMICS:  options_set(options, NVVMC_ATOMICS, value); break;
    case XNVVM:    options_set(options, NVVMC_NVVM_OPTION, value); break;
    case XPTXAS:   options_set(options, NVVMC_PTXAS_OPTION, value); break;
    case KEEP:     options_set(options, NVVMC_KEEP, value); break;
    case PRIORITY: options_set(options, NVVMC_PRIORITY, value); break;
    case TAG:      options_set(options, NVVMC_TAG, value); break;
    case NAME:     options_set(options, NVVMC_NAME, value); break;
    case TOOLKIT:
        options_set(options, NVVMC_TOOLKIT,
                    strchr(value, '/') ? path_make_absolute(value, arena) ?: value : value);
        break;
    default: break;
    }
    /* clang-format on */
}

/* Reads on after a mistake, so as to find --json. */
static Outcome read_arguments(Options *options, int argc, char **argv) {
    const char *first_problem = NULL;
    Arguments arguments;

    arguments_init(&arguments, options->watching ? &watch_usage : &compile_usage, argc, argv,
                   options->arena);
    for (int index; (index = arguments_next(&arguments)) != ARGUMENT_END;) {
        const char *value = arguments.value, *problem = NULL;

        if (index == ARGUMENT_WRONG)
            problem = value;
        else if (index == ARGUMENT_OPERAND)
            add_input(options, value, false);
        else if (index < LLC_LEVEL)
            apply_option(options, index, value);
        else
            problem = check_llc_option(options, index, value);
        options->has_more_than_arch |=
            index >= 0 && index != ARCH && index != JSON && index != VERBOSE;
        first_problem = first_problem ?: problem;
    }
    return first_problem ? outcome_of(STATUS_INVALID_OPTION, first_problem) : OUTCOME_OK;
}

Outcome options_parse(Options *options, int argc, char **argv, Arena *arena) {
    *options = (Options){.arena = arena, .watching = streq(argv[0], "watch")};
    if (options->watching) {
        options_set(options, NVVMC_PRIORITY, "interactive");
        options_set(options, NVVMC_TAG,
                    arena_printf(arena, "watch-%d-%" PRIu64, getpid(), now_usec()));
    }

    Outcome outcome = read_arguments(options, argc, argv);
    return failed(outcome) ? outcome : options_resolve(options);
}
