/*
 * ptxas's options are listed, not guessed: one that we do not know may read or write a file. Left
 * out on purpose are those that print instead of assembling, that name files, and -g, which puts
 * the names of input and output into the cubin.
 */

#include "client/dropin/ptxas_command.h"

/* Each name stands between spaces. Every option has a short spelling and a long one. */
static const char switches[] =
    " -annotate --compiler-annotations -astoolspatch --compile-as-tools-patch -c --compile-only"
    " -disable-optimizer-consts --disable-optimizer-constants -ewp --extensible-whole-program"
    " -g-tmem-access-check --g-tensor-memory-access-check -gno-tmem-access-check"
    " --gno-tensor-memory-access-check -legacy-bar-warp-wide-behavior"
    " --legacy-bar-warp-wide-behavior -lineinfo --generate-line-info -make-errors-visible-at-exit"
    " --make-errors-visible-at-exit -no-bb-merge --dont-merge-basicblocks -opt-fp-atomics"
    " --optimize-float-atomics -override-directive-values --override-directive-values"
    " -preserve-relocs --preserve-relocs -ret-end --return-at-end -sp-bounds-check"
    " --sp-bounds-check -suppress-async-bulk-multicast-advisory-warning"
    " --suppress-async-bulk-multicast-advisory-warning -suppress-debug-info --suppress-debug-info"
    " -suppress-double-demote-warning --suppress-double-demote-warning"
    " -suppress-sparse-mma-advisory-info --suppress-sparse-mma-advisory-info"
    " -suppress-stack-size-warning --suppress-stack-size-warning -v --verbose -w"
    " --disable-warnings -warn-double-usage --warn-on-double-precision-use -warn-lmem-usage"
    " --warn-on-local-memory-usage -warn-spills --warn-on-spills -Werror --warning-as-error"
    " -m64 -O0 -O1 -O2 -O3 ";

/* The value follows an = or is the next argument. Triton passes --regAllocOptLevel. */
static const char options_with_value[] =
    " -allow-expensive-optimizations --allow-expensive-optimizations -arch --gpu-name"
    " -device-stack-protector --device-stack-protector -dlcm --def-load-cache -dscm"
    " --def-store-cache -e --entry -flcm --force-load-cache -fmad --fmad -fscm --force-store-cache"
    " -func-maxrregcount --device-function-maxrregcount -m --machine -maxntid --maxntid"
    " -maxrregcount --maxrregcount -minnctapersm --minnctapersm -O --opt-level -o --output-file"
    " -Ofc --Ofast-compile -pic --position-independent-code -regAllocOptLevel --regAllocOptLevel"
    " -regUsageLevel --register-usage-level -sanitize --sanitize -split-compile --split-compile ";

static bool is_listed(const char *list, const char *name, Arena *arena) {
    return !strchr(name, ' ') && strstr(list, arena_printf(arena, " %s ", name));
}

/* Returns how many arguments the option has, or 0 if it is the real ptxas's to handle. */
static int parse_option(PtxasCommand *command, char **arguments, Arena *arena) {
    const char *equals = strchrnul(arguments[0], '=');
    const char *name = arena_copy(arena, BYTES(arguments[0], (size_t)(equals - arguments[0])));
    const char *value = *equals ? equals + 1 : arguments[1];
    int count = *equals ? 1 : 2;

    if (is_listed(switches, arguments[0], arena))
        count = 1;
    else if (!is_listed(options_with_value, name, arena) || !value || !*value || *value == '-')
        return 0;

    if (is_listed(" -o --output-file ", name, arena))
        return TAKE(command->output, value) ? 0 : count;
    /* For a virtual architecture there is no output. */
    if (is_listed(" -arch --gpu-name ", name, arena) && !startswith(value, "sm_"))
        return 0;
    for (int i = 0; i < count; i++)
        *array_push(arena, &command->options) = arguments[i];
    return count;
}

bool ptxas_command_parse(PtxasCommand *command, char **arguments, Arena *arena) {
    for (int count = 1; *arguments; arguments += count) {
        if (**arguments == '-')
            count = parse_option(command, arguments, arena);
        else
            count = TAKE(command->input, *arguments) ? 0 : 1;
        if (count == 0)
            return false;
    }
    command->output = command->output ?: "elf.o";
    /* ptxas reads commas, quotes and backslashes in a name as syntax. */
    return command->input && !strpbrk(command->input, ",\"\\[") &&
           !strpbrk(command->output, ",\"\\[");
}
