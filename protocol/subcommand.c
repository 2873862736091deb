#include "protocol/subcommand.h"

#include <limits.h>

#include "protocol/tool_options.h"

#define MOST_FILES 4096
#define MOST_ARGUMENTS 4096

const char *const subcommand_variables[] = {"TERM", "NOCOLOR", "EDG_COLORS", "GCC_COLORS", NULL};

/* clang-format off */

/* Their values are only copied into the output. */
static const char *const label_options[] = {
    "--orig_src_file_name", "--orig_src_path_name", "--ident", "--cmdline", "--cicc-cmdline", NULL,
};

/* The C++ front end is both cudafe++ and the first half of cicc. */
static const char *const front_end_options[] = {
    "--allow_managed", "--arm_sve_builtins", "--brief_diagnostics", "--c++03", "--c++11", "--c++14",
    "--c++17", "--c++20", "--c++23", "--clang", "--clang_version", "--context_limit",
    "--debug_mode", "--device-c", "--device-hidden-visibility", "--diag_error", "--diag_remark",
    "--diag_suppress", "--diag_warn", "--diag_warning", "--display_error_number", "--error_limit",
    "--extended-lambda", "--frandom-seed", "--gen_c_file_name", "--gen_module_id_file",
    "--gnu_version", "--host-stub-linkage-explicit", "--keep-device-functions", "--m64",
    "--module_id_file_name", "--no-device-int128", "--no_exceptions",
    "--no_host_device_initializer_list", "--no_host_device_move_forward", "--parse_templates",
    "--partial-link", "--pending_instantiations", "--promote_warnings", "--relaxed_constexpr",
    "--remarks", "--static-host-stub", "--stub_file_name", "--unicode_source_kind",
    "--unsigned_chars", "--unsigned_wchar_t", "-w", NULL,
};

static const char *const cicc_options[] = {
    "--Ofast-compile", "--emit-optix-ir", "--gen_device_file_name", "--gen_div_approx_ftz",
    "--include_file_name", "--no-version-ident", "-O0", "-O1", "-O2", "-O3", "-arch",
    "-extra-device-vectorization", "-fast-math", "-fmad", "-ftz", "-g", "-gen-opt-lto",
    "-generate-line-info", "-inline-info", "-jump-table-density", "-kernel-params-are-restrict",
    "-lto", "-m64", "-maxreg", "-o", "-olto", "-prec_div", "-prec_sqrt", "-split-compile",
    "-tused", NULL,
};

static const char *const fatbinary_options[] = {
    "--compress", "--compress-all", "--compress-mode", "--create", "--device-c",
    "--embedded-fatbin", "--image3", "-64", "-compress", "-compress-all", "-compress-mode", "-g",
    "-no-asm", NULL,
};

/* clang-format on */

int subcommand_step(const char *program) {
    for (Step step = 0; step < STEP_COUNT; step++)
        if (step_table[step].program && streq(step_table[step].program, program))
            return (int)step;
    return -ENOENT;
}

/* As NAME or NAME=VALUE. */
static bool is_listed(const char *const *names, const char *argument) {
    for (; *names; names++) {
        const char *rest = startswith(argument, *names);

        if (rest && (*rest == '\0' || *rest == '='))
            return true;
    }
    return false;
}

bool subcommand_knows_option(Step step, const char *argument) {
    if (step == STEP_PTXAS) {
        const PtxasOption *option = ptxas_option_find(argument);

        return option && (!(option->flags & PTXAS_NOT_PURE) || option->flags & PTXAS_NAMES_OUTPUT);
    }
    if (step == STEP_FATBINARY)
        return is_listed(fatbinary_options, argument);
    return is_listed(front_end_options, argument) ||
           (step == STEP_CICC && is_listed(cicc_options, argument));
}

/* An @ would name a file of further arguments. */
static bool is_file_name(const char *name) {
    return name && *name && !strchr("-@", *name) && !strchr(name, '/') && !streq(name, ".") &&
           !streq(name, "..") && strlen(name) <= NAME_MAX;
}

static const char *first_unknown_argument(Step step, const Strings *arguments) {
    for (size_t i = 0; i < arguments->count; i++) {
        const char *argument = arguments->items[i];

        if (step != STEP_PTXAS && is_listed(label_options, argument))
            i += !strchr(argument, '=');
        else if (argument[0] == '-'
                     ? !subcommand_knows_option(step, argument) || strchr(argument, '/')
                     : !is_file_name(argument))
            return argument;
    }
    return NULL;
}

static bool has_plain_names(const CompileRequest *request) {
    array_foreach (input, &request->inputs)
        if (!is_file_name(input->name))
            return false;
    array_foreach (output, &request->outputs)
        if (!is_file_name(*output))
            return false;
    return true;
}

const char *subcommand_check(const CompileRequest *request, Arena *arena) {
    int step = subcommand_step(request->program);

    if (step < 0)
        return "the program is none of cudafe++, cicc, ptxas and fatbinary";
    if (request->inputs.count + request->outputs.count > MOST_FILES ||
        request->arguments.count + request->environment.count > MOST_ARGUMENTS)
        return "the command has too many files or arguments";
    if (!has_plain_names(request))
        return "each of a command's files needs a name, without a folder";
    array_foreach (variable, &request->environment)
        if (!is_listed(subcommand_variables, *variable) || !strchr(*variable, '='))
            return "a command may set only the variables that choose colours";

    const char *unknown = first_unknown_argument((Step)step, &request->arguments);
    if (!unknown)
        return NULL;
    return arena_printf(arena, "%s's argument %.200s is not known to be free of other files",
                        request->program, unknown);
}
