#include "protocol/tool_options.h"

#include <ctype.h>

/* Every part's job has a copy of the options, which the loop encodes and hashes. */
#define MOST_BYTES_FOR_PARTS (4 * KIB)

static const char *const nvvm_documented[] = {
    "g", "opt", "arch", "ftz", "prec-sqrt", "prec-div", "fma", "jump-table-density", "gen-lto",
};

/* Without a long name, the short one serves with two dashes too. */
static const PtxasOption ptxas_options[] = {
    {"allow-expensive-optimizations", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"annotate", "compiler-annotations", PTXAS_SUITS_PARTS},
    {"arch", "gpu-name", PTXAS_TAKES_VALUE | PTXAS_NAMES_ARCH},
    {"astoolspatch", "compile-as-tools-patch"},
    {"c", "compile-only"},
    {"device-stack-protector", NULL, PTXAS_TAKES_VALUE},
    {"disable-optimizer-consts", "disable-optimizer-constants", PTXAS_SUITS_PARTS},
    {"dlcm", "def-load-cache", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"dscm", "def-store-cache", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"e", "entry", PTXAS_TAKES_VALUE},
    {"ewp", "extensible-whole-program"},
    {"flcm", "force-load-cache", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"fmad", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"fscm", "force-store-cache", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"func-maxrregcount", "device-function-maxrregcount", PTXAS_TAKES_VALUE},
    {"g", "device-debug", PTXAS_RECORDS_NAMES},
    {"g-tmem-access-check", "g-tensor-memory-access-check"},
    {"gno-tmem-access-check", "gno-tensor-memory-access-check"},
    {"h", "help", PTXAS_NOT_PURE},
    {"ias", "input-as-string", PTXAS_TAKES_VALUE | PTXAS_NOT_PURE},
    {"legacy-bar-warp-wide-behavior", NULL, PTXAS_SUITS_PARTS},
    {"lineinfo", "generate-line-info", PTXAS_SUITS_PARTS},
    {"m", "machine", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"m64", NULL, PTXAS_SUITS_PARTS},
    {"make-errors-visible-at-exit", NULL, PTXAS_SUITS_PARTS},
    {"maxntid", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"maxrregcount", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"minnctapersm", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"no-bb-merge", "dont-merge-basicblocks", PTXAS_SUITS_PARTS},
    {"O", "opt-level", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"o", "output-file", PTXAS_TAKES_VALUE | PTXAS_NOT_PURE | PTXAS_NAMES_OUTPUT},
    {"O0", NULL, PTXAS_SUITS_PARTS},
    {"O1", NULL, PTXAS_SUITS_PARTS},
    {"O2", NULL, PTXAS_SUITS_PARTS},
    {"O3", NULL, PTXAS_SUITS_PARTS},
    {"O4", NULL, PTXAS_SUITS_PARTS},
    {"Ofc", "Ofast-compile", PTXAS_TAKES_VALUE},
    {"opt-fp-atomics", "optimize-float-atomics", PTXAS_SUITS_PARTS},
    {"optf", "options-file", PTXAS_TAKES_VALUE | PTXAS_NOT_PURE},
    {"override-directive-values", NULL, PTXAS_SUITS_PARTS},
    {"pic", "position-independent-code", PTXAS_TAKES_VALUE},
    {"preserve-relocs", NULL},
    {"regAllocOptLevel", NULL,
     PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS}, /* undocumented; Triton passes it */
    {"regUsageLevel", "register-usage-level", PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"ret-end", "return-at-end", PTXAS_SUITS_PARTS},
    {"sanitize", NULL, PTXAS_TAKES_VALUE},
    {"sp-bounds-check", NULL},
    {"split-compile", NULL, PTXAS_TAKES_VALUE | PTXAS_SUITS_PARTS},
    {"suppress-async-bulk-multicast-advisory-warning", NULL, PTXAS_SUITS_PARTS},
    {"suppress-debug-info", NULL},
    {"suppress-double-demote-warning", NULL, PTXAS_SUITS_PARTS},
    {"suppress-sparse-mma-advisory-info", NULL, PTXAS_SUITS_PARTS},
    {"suppress-stack-size-warning", NULL, PTXAS_SUITS_PARTS},
    {"v", "verbose", PTXAS_SUITS_PARTS},
    {"V", "version", PTXAS_NOT_PURE},
    {"version-ls", "list-version", PTXAS_NOT_PURE},
    {"w", "disable-warnings", PTXAS_SUITS_PARTS},
    {"warn-double-usage", "warn-on-double-precision-use", PTXAS_SUITS_PARTS},
    {"warn-lmem-usage", "warn-on-local-memory-usage", PTXAS_SUITS_PARTS},
    {"warn-spills", "warn-on-spills", PTXAS_SUITS_PARTS},
    {"Werror", "warning-as-error", PTXAS_SUITS_PARTS},
};

static bool is_named(const char *option, const char *dashes, const char *name) {
    const char *rest = startswith(option, dashes);

    rest = rest ? startswith(rest, name) : NULL;
    return rest && (*rest == '\0' || *rest == '=');
}

const PtxasOption *ptxas_option_find(const char *argument) {
    for (size_t i = 0; i < ARRAY_SIZE(ptxas_options); i++) {
        const PtxasOption *option = &ptxas_options[i];

        if (is_named(argument, "-", option->short_name) ||
            is_named(argument, "--", option->long_name ?: option->short_name))
            return option;
    }
    return NULL;
}

static bool has_flag(const char *argument, unsigned flag) {
    const PtxasOption *option = ptxas_option_find(argument);

    return option && (option->flags & flag);
}

static bool is_documented_for_nvvm(const char *option) {
    for (size_t i = 0; i < ARRAY_SIZE(nvvm_documented); i++)
        if (is_named(option, "-", nvvm_documented[i]) || is_named(option, "--", nvvm_documented[i]))
            return true;
    return false;
}

/* No dash, space or slash: a linker splits a value again before it hands it to ptxas. */
static bool is_plain_value(const char *value) {
    for (; *value; value++)
        if (!isalnum((unsigned char)*value) && !strchr("_,.$", *value))
            return false;
    return true;
}

static bool has_plain_value(const char *option) {
    const char *equals = strchr(option, '=');

    return !equals || is_plain_value(equals + 1);
}

const char *first_undocumented_option(const Strings *nvvm_options) {
    array_foreach (option, nvvm_options)
        if (!is_documented_for_nvvm(*option) || !has_plain_value(*option))
            return *option;
    return NULL;
}

static bool awaits_value(const char *option) {
    return has_flag(option, PTXAS_TAKES_VALUE) && !strchr(option, '=');
}

bool options_suit_parts(const CompileRequest *request) {
    const char *previous = "";
    size_t size = 0;

    array_foreach (option, &request->nvvm_options)
        size += strlen(*option);
    array_foreach (option, &request->ptxas_options) {
        if (!has_flag(*option, PTXAS_SUITS_PARTS) && !awaits_value(previous))
            return false;
        previous = awaits_value(previous) ? "" : *option;
        size += strlen(*option);
    }
    return size <= MOST_BYTES_FOR_PARTS;
}

/* `previous` is the argument before, or "". */
static const char *why_ptxas_cannot_have(const char *option, const char *previous, bool raw) {
    bool may_be_value = previous[0] == '-' && !strchr(previous, '=') &&
                        (!ptxas_option_find(previous) || has_flag(previous, PTXAS_TAKES_VALUE));

    if (has_flag(option, PTXAS_NOT_PURE) || (option[0] != '-' && !may_be_value))
        return "it would make ptxas use a file, or do something else than assemble the input";
    if (!raw && has_flag(option, PTXAS_NAMES_ARCH))
        return "the architecture is the request's to give";
    return NULL;
}

static bool is_known_to_ptxas(const char *option, const char *previous) {
    if (awaits_value(previous))
        return is_plain_value(option);
    return ptxas_option_find(option) && has_plain_value(option);
}

const char *options_check(const CompileRequest *request, bool shared, Status *status,
                          Arena *arena) {
    const char *undocumented = first_undocumented_option(&request->nvvm_options), *previous = "";

    *status = STATUS_DENIED;
    if (shared && undocumented)
        return arena_printf(
            arena, "a shared daemon takes only libNVVM's documented options, not %s", undocumented);

    array_foreach (option, &request->ptxas_options) {
        const char *why = why_ptxas_cannot_have(*option, previous, request->raw);

        if (why) {
            *status = STATUS_INVALID_OPTION;
            return arena_printf(arena, "the ptxas option %s is refused: %s", *option, why);
        }
        if (shared && !is_known_to_ptxas(*option, previous))
            return arena_printf(
                arena, "a shared daemon takes only ptxas's documented options, not %s", *option);
        previous = *option;
    }
    return NULL;
}
