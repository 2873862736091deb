#include "client/editor/analysis/device_command.h"

#include "client/editor/analysis/option.h"
#include "client/launcher/environment.h"
#include "protocol/arch.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

/* These choose a phase, write further files, or ask for debug code. */
#define COMMON_DROPPED "-c -g -v -M -MM -MD -MMD -MP -save-temps --save-temps"
#define COMMON_DROPPED_WITH_VALUE "-o -MF -MT -MQ"
#define NVCC_DROPPED                                                                               \
    "--compile -dw --device-w -cubin --cubin -ptx --ptx -fatbin --fatbin -G --device-debug "       \
    "--debug -lineinfo --generate-line-info -dlto --dlink-time-opt -lto --lto -keep --keep "       \
    "--verbose -res-usage --resource-usage -src-in-ptx --source-in-ptx -objtemp "                  \
    "--objdir-as-tempdir --generate-dependencies-with-compile --generate-dependency-targets "      \
    "--generate-nonsystem-dependencies-with-compile"
#define NVCC_DROPPED_WITH_VALUE                                                                    \
    "--output-file -odir --output-directory --dependency-output --dependency-target-name "         \
    "-keep-dir --keep-dir -time --time -fdevice-time-trace --fdevice-time-trace -t --threads "     \
    "-split-compile --split-compile -code --gpu-code -dopt --dopt"
#define CLANG_DROPPED                                                                              \
    "-S -emit-llvm --cuda-device-only --cuda-host-only --cuda-compile-host-device "                \
    "--cuda-noopt-device-debug -foffload-lto -flto"
#define CLANG_DROPPED_WITH_VALUE "-MJ --serialize-diagnostics"

typedef struct Rewrite {
    DeviceCommand *device;
    Arena *arena;
    Strings archs;     /* as the command names them */
    const char *level; /* of clang's -O */
} Rewrite;

static void add_word(Rewrite *rewrite, const char *word) {
    *array_push(rewrite->arena, &rewrite->device->words) = word;
}

static void add_for_ptxas(Rewrite *rewrite, const char *options) {
    char *rest = arena_strdup(rewrite->arena, options);

    for (const char *option; (option = strsep(&rest, ", "));)
        if (*option && !streq(option, "-v") && !streq(option, "--verbose"))
            *array_push(rewrite->arena, &rewrite->device->assembler.options) = option;
}

/* From "sm_90", "sm_80,sm_90" or "arch=compute_90,code=[sm_90]". */
static void note_archs(Rewrite *rewrite, const char *value) {
    char *rest = arena_strdup(rewrite->arena, value);
    Arch arch;

    for (const char *word; (word = strsep(&rest, "=,[]\\\""));)
        if (arch_parse(&arch, word) >= 0)
            *array_push(rewrite->arena, &rewrite->archs) = arena_strdup(rewrite->arena, arch.name);
}

static void note_relocatable(Rewrite *rewrite, const char *value) {
    rewrite->device->assembler.relocatable = streq(value, "true");
}

/* Both cicc and ptxas take it. */
static void limit_registers(Rewrite *rewrite, const char *value) {
    const char *option = arena_printf(rewrite->arena, "-maxrregcount=%s", value);

    add_word(rewrite, option);
    add_for_ptxas(rewrite, option);
}

/* Of either compiler. */
static const struct {
    const char *names;
    void (*take)(Rewrite *rewrite, const char *value);
} settings[] = {
    {"-arch --gpu-architecture -gencode --generate-code --cuda-gpu-arch --offload-arch",
     note_archs},
    {"-Xptxas --ptxas-options -Xcuda-ptxas", add_for_ptxas},
    {"-rdc --relocatable-device-code", note_relocatable},
    {"-maxrregcount --maxrregcount", limit_registers},
};

/* These return whether the option is done with. */

static bool take_nvcc_option(Rewrite *rewrite, OptionCursor *at) {
    bool relocates = option_is(at, "-dc --device-c");

    rewrite->device->assembler.relocatable |= relocates;
    return relocates || option_is(at, NVCC_DROPPED) || option_value(at, NVCC_DROPPED_WITH_VALUE);
}

static bool take_clang_option(Rewrite *rewrite, OptionCursor *at) {
    Assembler *assembler = &rewrite->device->assembler;
    const char *word = *at->word;

    assembler->toolkit = startswith(word, "--cuda-path=") ?: assembler->toolkit;
    assembler->relocatable |= option_is(at, "-fgpu-rdc -fcuda-rdc");
    rewrite->level = startswith(word, "-O") ?: rewrite->level;
    return option_is(at, CLANG_DROPPED) || option_value(at, CLANG_DROPPED_WITH_VALUE) ||
           startswith(word, "-save-temps=") || startswith(word, "-ftime-trace") ||
           startswith(word, "-fsave-optimization-record");
}

static bool take_option(Rewrite *rewrite, OptionCursor *at) {
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        const char *value = option_value(at, settings[i].names);

        if (value) {
            settings[i].take(rewrite, value);
            return true;
        }
    }
    return option_is(at, COMMON_DROPPED) || option_value(at, COMMON_DROPPED_WITH_VALUE) ||
           (rewrite->device->is_nvcc ? take_nvcc_option : take_clang_option)(rewrite, at);
}

static void copy_options(Rewrite *rewrite, Strings words) {
    for (OptionCursor at = option_cursor(words); option_next(&at);) {
        const char *const *first = at.word;

        /* Another program's option can look like the compiler's. */
        if (option_value(&at, "-Xcompiler --compiler-options -Xcudafe -Xcicc -Xclang -mllvm") ||
            !take_option(rewrite, &at))
            while (first <= at.word)
                add_word(rewrite, *first++);
    }
}

static const char *choose_arch(const Rewrite *rewrite, ArchChoice choice) {
    if (choice.wanted || rewrite->archs.count == 0)
        return choice.wanted ?: choice.native ?: ARCH_DEFAULT;
    array_foreach (arch, &rewrite->archs)
        if (choice.native && startswith(*arch, choice.native))
            return *arch;
    return rewrite->archs.items[0];
}

static void finish_nvcc(Rewrite *rewrite, const char *arch, const char *program) {
    Arena *arena = rewrite->arena;

    add_word(rewrite, "-ptx");
    add_word(rewrite, "-lineinfo");
    add_word(rewrite, arena_printf(arena, "-arch=%s", arch));
    if (rewrite->device->assembler.relocatable)
        add_word(rewrite, "-rdc=true");
    rewrite->device->assembler.toolkit =
        path_parent(path_parent(canonical_path(program, arena), arena), arena);
}

/* clang hands its own level on to ptxas. */
static const char *ptxas_level(const char *level) {
    if (!level || streq(level, "0"))
        return "-O0";
    if (streq(level, "") || streq(level, "1"))
        return "-O1";
    return streq(level, "3") || streq(level, "4") || streq(level, "fast") ? "-O3" : "-O2";
}

static void finish_clang(Rewrite *rewrite, const char *arch) {
    static const char *const words[] = {"--cuda-device-only",     "-S",
                                        "-gline-directives-only", "-fno-color-diagnostics",
                                        "-fno-caret-diagnostics", "-Qunused-arguments"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        add_word(rewrite, words[i]);
    add_word(rewrite, arena_printf(rewrite->arena, "--cuda-gpu-arch=%s", arch));
    array_foreach (option, &rewrite->device->assembler.options)
        if (startswith(*option, "-O"))
            return;
    add_for_ptxas(rewrite, ptxas_level(rewrite->level));
}

/* Under its usual name, a toolkit has the same workers as for all other requests. */
static const char *unless_usual(const char *root, Arena *arena) {
    const char *usual = toolkit_find_root(arena);

    root = root && toolkit_find_tool(root, TOOL_PTXAS, arena) ? canonical_path(root, arena) : NULL;
    return root && !(usual && streq(root, canonical_path(usual, arena))) ? root : NULL;
}

const char *device_command_make(DeviceCommand *device, const CompileCommand *command,
                                ArchChoice arch, Arena *arena) {
    const char *compiler = command->words.items[0];
    const char *program = environment_find_program(own_environment(), compiler, NULL, arena);
    Rewrite rewrite = {device, arena};

    if (!program || access(program, X_OK) < 0)
        return arena_printf(arena, "the compiler %s was not found", compiler);
    *device = (DeviceCommand){.is_nvcc = strstr(basename(compiler), "nvcc")};
    if (!device->is_nvcc && !strstr(basename(canonical_path(program, arena)), "clang"))
        return arena_printf(arena, "the compiler %s is neither nvcc nor clang", compiler);

    copy_options(&rewrite, command->words);
    if (device->is_nvcc)
        finish_nvcc(&rewrite, choose_arch(&rewrite, arch), program);
    else
        finish_clang(&rewrite, choose_arch(&rewrite, arch));
    device->assembler.toolkit = unless_usual(device->assembler.toolkit, arena);
    return NULL;
}

Strings device_command_words(const DeviceCommand *device, const char *prefix, Arena *arena) {
    const char *outputs[] = {"-MMD", "-MF", arena_printf(arena, "%s" DEVICE_DEPFILE, prefix), "-o",
                             arena_printf(arena, "%s" DEVICE_PTX, prefix)};
    Strings words = {0};

    array_foreach (word, &device->words)
        *array_push(arena, &words) = *word;
    for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
        *array_push(arena, &words) = outputs[i];
    return words;
}
