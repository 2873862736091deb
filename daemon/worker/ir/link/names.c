#include "daemon/worker/ir/link/names.h"

#include "daemon/worker/formats/ptx_names.h"
#include "daemon/worker/ir/symbols.h"

static const char made_up_names[] =
    "@(@(func_retval|retval|param|prototype_|__local_depot)+([0-9])|temp_param_reg|"
    "?(L)BB+([0-9])_+([0-9])|$L_*)";

/* As in kernel_param_0. */
static bool names_a_parameter(Unit *unit, const char *name) {
    for (const char *at = name; (at = strchr(at, '_')); at++)
        if ((streq(at, "_vararg") ||
             (startswith(at, "_param_") && matches("_param_+([0-9])", at))) &&
            LLVMGetNamedFunctionWithLength(unit->module, name, (size_t)(at - name)))
            return true;
    return false;
}

void disguise_clashing_names(Unit *unit) {
    Values symbols = symbols_of(unit, unit->module);

    array_foreach (symbol, &symbols) {
        const char *name = value_name(*symbol);

        if (!matches(made_up_names, name) && !names_a_parameter(unit, name))
            continue;
        /* It is the linker that makes PTX of LTO-IR. */
        if (unit->job->spec.lto && !is_internal(*symbol)) {
            unit_warn(unit, *symbol, "rename %s: the back end may hide it with a name of its own",
                      name);
            continue;
        }
        name = arena_printf(unit->arena, "%s" DISGUISE, name);
        LLVMSetValueName2(*symbol, name, strlen(name));
        unit->differs = true;
    }
}
