#include "daemon/worker/ir/rewrite/rewrite.h"

#include "daemon/worker/ir/supplied.h"

int rewrite_unit(Unit *unit) {
    /* Each may emit what a later one rewrites, and never the other way round. */
    static int (*const rewrites[])(Unit *) = {
        rewrite_computed_gotos,
        rewrite_with_passes,
        rewrite_allocas, /* also here: sroa can drop a copy into one of a type with padding */
        reveal_mixed_pointers,
        rewrite_printf,
        rewrite_libc,
        rewrite_libm,
        resolve_weak_references,
        protect_own_functions,
        rewrite_atomics,
        rewrite_warp_modes,
        rewrite_signatures,
        rewrite_aggregate_accesses,
        rewrite_operations,
        rewrite_copies,
        rewrite_kernel_parameters,
        rewrite_addresses,
        rewrite_allocas,
        rewrite_variables,
        rewrite_recursion,
        rewrite_returned_arguments,
        rewrite_missing_returns,
        rewrite_noalias,
        rewrite_mixed_pointers,
        rewrite_loaded_pointers,
        rewrite_strides,
        rewrite_loops,
    };
    bool changed = false;

    for (size_t i = 0; i < ARRAY_SIZE(rewrites); i++) {
        int r = rewrites[i](unit);

        if (r < 0)
            return r;
        changed |= r;
    }
    return unit->backend == BACKEND_NVVM ? rewrite_to_core(unit, false) || changed : changed;
}

int rewrite_after_optimising(Unit *unit) {
    int r = rewrite_signatures(unit);

    if (r >= 0)
        r = rewrite_aggregate_accesses(unit);
    if (r >= 0 && rewrite_copies(unit))
        r = unit_run_passes(unit, "always-inline");
    if (r >= 0)
        r = rewrite_variables(unit);
    if (r < 0)
        return r;
    r = rewrite_to_core(unit, true);
    hide_compared_parameters(unit);
    return r;
}
