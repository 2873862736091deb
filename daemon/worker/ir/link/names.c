#include "daemon/worker/ir/link/names.h"

#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/ir/symbols.h"

#define DISGUISE "$__nvvmd_symbol"
#define YIELDED "$__nvvmd_local"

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

/* No bytes if the word is not disguised. */
static Bytes undisguised(Bytes word) {
    size_t size = word.size - MIN(word.size, strlen(DISGUISE));

    return BYTES(word.data,
                 bytes_start_with(BYTES(word.data + size, word.size - size), DISGUISE) ? size : 0);
}

static bool is_among(const BytesList *names, Bytes word) {
    array_foreach (name, names)
        if (bytes_equal(*name, word))
            return true;
    return false;
}

Bytes restore_clashing_names(Job *job, Bytes ptx) {
    BytesList names = {0};
    Buffer out = {0};
    PtxStatement statement;

    if (!bytes_contain(ptx, DISGUISE))
        return ptx;
    for (Bytes rest = ptx; ptx_next_statement(&rest, &statement);)
        if (undisguised(statement.name).size)
            *array_push(&job->arena, &names) = undisguised(statement.name);

    for (Bytes rest = ptx; rest.size;) {
        const uint8_t *start = rest.data;
        Bytes word = ptx_next_token(&rest), own = undisguised(word);

        buffer_add(&out,
                   BYTES(start, (size_t)(rest.data - start) - (own.size ? strlen(DISGUISE) : 0)));
        if (is_among(&names, word))
            buffer_add_string(&out, YIELDED);
    }
    return job_take_buffer(job, &out);
}
