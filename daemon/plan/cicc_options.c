#include "daemon/plan/cicc_options.h"

#include "protocol/subcommand.h"

/* How each half spells an option, if it takes it. A value follows a name that ends in "=". */
static const struct {
    const char *name, *front, *back;
} code_options[] = {
    {"-m64", "--m64", NULL},
    {"--no-version-ident", "--no-version-ident", NULL},
    {"--gen_div_approx_ftz", "--gen_div_approx_ftz", NULL},
    {"-generate-line-info", "--generate-line-info", "-generate-line-info"},
    {"-fast-math", NULL, "-fast-math"},
    {"-fmad=", NULL, "-fma="},
    {"-ftz=", NULL, "-ftz="},
    {"-prec_div=", NULL, "-prec-div="},
    {"-prec_sqrt=", NULL, "-prec-sqrt="},
};

static const char *const front_only[] = {"--gen_device_file_name", "--include_file_name", "-tused",
                                         NULL};
/* These belong to the front end, and yet change what the back end has to do. */
static const char *const not_for_parts[] = {"--debug_mode", "--device-c", "--keep-device-functions",
                                            NULL};

static void add(Strings *list, const char *name, const char *value, Arena *arena) {
    if (name)
        *array_push(arena, list) = arena_printf(arena, "%s%s", name, value);
}

static void add_all(Strings *list, const char *const *words, Arena *arena) {
    for (; *words; words++)
        *array_push(arena, list) = *words;
}

static bool add_code_option(CiccHalves *halves, const char *argument, Arena *arena) {
    for (size_t i = 0; i < ARRAY_SIZE(code_options); i++) {
        const char *value = startswith(argument, code_options[i].name);

        if (!value || (*value && !endswith(code_options[i].name, "=")))
            continue;
        add(&halves->front, code_options[i].front, value, arena);
        add(&halves->back, code_options[i].back, value, arena);
        *array_push(arena, &halves->code_options) = argument;
        return true;
    }
    return false;
}

/* The second half takes such a value after an equals sign. */
static void add_with_value(CiccHalves *halves, const char *name, const char *value, Arena *arena) {
    if (streq(name, "-arch"))
        add_all(&halves->front, (const char *[]){"--nv_arch", value, NULL}, arena);
    *array_push(arena, &halves->back) = arena_printf(arena, "%s=%s", name, value);
    add_all(&halves->code_options, (const char *[]){name, value, NULL}, arena);
}

static bool is_for_front_end(const char *argument) {
    return argument[0] != '-' || name_index(front_only, argument) >= 0 ||
           (subcommand_knows_option(STEP_CUDAFE, argument) &&
            name_index(not_for_parts, argument) < 0);
}

const char *cicc_halve(CiccHalves *halves, Strings arguments, Arena *arena) {
    *halves = (CiccHalves){0};
    add_all(&halves->front,
            (const char *[]){"-lgenfe", "--emit-llvm-bc", "--emit-lifetime-intrinsics", NULL},
            arena);
    add(&halves->back, "-libnvvm", "", arena);

    for (size_t i = 0; i < arguments.count; i++) {
        const char *argument = arguments.items[i];
        bool has_next = i + 1 < arguments.count;

        if (streq(argument, "-o") && has_next && !halves->output)
            halves->output = arguments.items[++i];
        else if ((streq(argument, "-arch") || streq(argument, "-maxreg")) && has_next)
            add_with_value(halves, argument, arguments.items[++i], arena);
        else if (startswith(argument, "--orig_src_") && has_next)
            add_all(&halves->front, (const char *[]){argument, arguments.items[++i], NULL}, arena);
        else if (is_for_front_end(argument))
            *array_push(arena, &halves->front) = argument;
        else if (!add_code_option(halves, argument, arena))
            return argument;
    }
    add_all(&halves->front, (const char *[]){"-o", CICC_BITCODE, NULL}, arena);
    add_all(&halves->back, (const char *[]){CICC_BITCODE, "-o", CICC_PART_PTX, NULL}, arena);
    return halves->output ? NULL : "a command without -o";
}
