#pragma once

/*
 * The rewrites from LLVM IR to LLVM IR: see docs/rewrites.md. Each takes a verified module and
 * leaves one that means the same. What a rewrite cannot expand it leaves alone.
 */

#include "daemon/worker/ir/unit.h"

/*
 * For each module, before linking: spells out what its front end means by its atomics and its
 * arithmetic. It never counts as a change.
 */
void rewrite_before_linking(Unit *unit, const Input *input, LLVMModuleRef module);

/*
 * Runs all that the unit's back end and architecture need, after dead code is dropped and before
 * undefined symbols are looked for. It may add internal functions, inline PTX, and calls to
 * libdevice and vprintf. Returns 1 if it changed the module, 0 if libNVVM compiles the original to
 * the same effect, or what job_fail() returns.
 */
int rewrite_unit(Unit *unit);

/* LLVM's optimiser makes parameters, variables and moves of the kinds that were rewritten. */
int rewrite_after_optimising(Unit *unit);

/* The parts of rewrite_unit(), one file each, which return the same. */
int rewrite_computed_gotos(Unit *unit);
int rewrite_with_passes(Unit *unit);
int rewrite_printf(Unit *unit);
int rewrite_libc(Unit *unit);
int rewrite_libm(Unit *unit);
int rewrite_atomics(Unit *unit);
int rewrite_warp_modes(Unit *unit);
int rewrite_operations(Unit *unit);
int rewrite_signatures(Unit *unit);
int rewrite_aggregate_accesses(Unit *unit);
int rewrite_copies(Unit *unit);
int rewrite_kernel_parameters(Unit *unit);
int rewrite_addresses(Unit *unit);
int rewrite_strides(Unit *unit);
int rewrite_allocas(Unit *unit);
int rewrite_noalias(Unit *unit);
int reveal_mixed_pointers(Unit *unit);
int rewrite_mixed_pointers(Unit *unit);
int rewrite_loaded_pointers(Unit *unit);
int rewrite_variables(Unit *unit);
int rewrite_recursion(Unit *unit);
int rewrite_returned_arguments(Unit *unit);
int rewrite_missing_returns(Unit *unit);
int rewrite_loops(Unit *unit);
/*
 * After those, and for LLVM's back end after its optimiser. Also 1 if it left something unlisted.
 * Once a run has changed the module, a last one must follow.
 */
int rewrite_to_core(Unit *unit, bool is_last);
/* For LLVM's back end, after that. */
void hide_compared_parameters(Unit *unit);

/* LLVM's passes, also on functions that are marked optnone. */
int run_on_every_function(Unit *unit, const char *pipeline);
