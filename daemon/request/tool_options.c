#include "daemon/request/tool_options.h"

#include <ctype.h>

/* Every part's job has a copy of the options, which the loop encodes and hashes. */
#define MOST_BYTES_FOR_PARTS (4 * KIB)

/* Each list has its names between spaces, and without their dashes. */

static const char nvvm_documented[] =
    " g opt arch ftz prec-sqrt prec-div fma jump-table-density gen-lto ";

static const char ptxas_never[] = " o output-file optf options-file ias input-as-string h help V "
                                  "version version-ls list-version ";

static const char ptxas_with_value[] =
    " Ofc Ofast-compile allow-expensive-optimizations dlcm def-load-cache dscm def-store-cache"
    " func-maxrregcount device-function-maxrregcount device-stack-protector e entry fmad flcm"
    " force-load-cache fscm force-store-cache arch gpu-name m machine maxntid maxrregcount"
    " minnctapersm O opt-level pic position-independent-code regUsageLevel register-usage-level"
    " sanitize split-compile ";

static const char ptxas_switches[] =
    " astoolspatch compile-as-tools-patch c compile-only annotate compiler-annotations g"
    " device-debug disable-optimizer-consts disable-optimizer-constants w disable-warnings"
    " no-bb-merge dont-merge-basicblocks ewp extensible-whole-program g-tmem-access-check"
    " g-tensor-memory-access-check gno-tmem-access-check gno-tensor-memory-access-check lineinfo"
    " generate-line-info legacy-bar-warp-wide-behavior make-errors-visible-at-exit opt-fp-atomics"
    " optimize-float-atomics override-directive-values preserve-relocs ret-end return-at-end"
    " sp-bounds-check suppress-async-bulk-multicast-advisory-warning suppress-debug-info"
    " suppress-double-demote-warning suppress-sparse-mma-advisory-info suppress-stack-size-warning"
    " v verbose warn-double-usage warn-on-double-precision-use warn-lmem-usage"
    " warn-on-local-memory-usage warn-spills warn-on-spills Werror warning-as-error"
    " O0 O1 O2 O3 O4 m64 ";

/* A part may lack the kernel that is named, and joining finishes what was to be left open. */
static const char ptxas_for_whole_modules[] =
    " e entry c compile-only ewp extensible-whole-program astoolspatch compile-as-tools-patch ";

static bool is_listed(const char *list, const char *option) {
    const char *name = option + strspn(option, "-");
    size_t length = strcspn(name, "=");

    if (name == option || length == 0 || memchr(name, ' ', length))
        return false;
    for (const char *word = list + 1; *word; word = strchr(word, ' ') + 1)
        if (strncmp(word, name, length) == 0 && word[length] == ' ')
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
        if (!is_listed(nvvm_documented, *option) || !has_plain_value(*option))
            return *option;
    return NULL;
}

bool options_suit_parts(const CompileRequest *request) {
    size_t size = 0;

    array_foreach (option, &request->nvvm_options)
        size += strlen(*option);
    array_foreach (option, &request->ptxas_options) {
        if (is_listed(ptxas_for_whole_modules, *option))
            return false;
        size += strlen(*option);
    }
    return size <= MOST_BYTES_FOR_PARTS;
}

/* `previous` is the argument before, or "". */
static const char *why_ptxas_cannot_have(const char *option, const char *previous, bool raw) {
    bool may_be_value =
        previous[0] == '-' && !strchr(previous, '=') && !is_listed(ptxas_switches, previous);

    if (is_listed(ptxas_never, option) || (option[0] != '-' && !may_be_value))
        return "it would make ptxas use a file, or do something else than assemble the input";
    if (!raw && is_listed(" arch gpu-name ", option))
        return "the architecture is the request's to give";
    return NULL;
}

static bool is_known_to_ptxas(const char *option, const char *previous) {
    if (is_listed(ptxas_with_value, previous) && !strchr(previous, '='))
        return is_plain_value(option);
    return (is_listed(ptxas_with_value, option) || is_listed(ptxas_switches, option)) &&
           has_plain_value(option);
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
