/*
 * IR from any front end to the IR that a back end takes: link, prune, rewrite, write. Only writing
 * shows whether libNVVM's dialect can say a module. If it cannot, the job starts over for LLVM's
 * back end, which wants none of the rewrites that were made for libNVVM.
 */

#include "daemon/worker/ir/link/alias.h"
#include "daemon/worker/ir/link/check.h"
#include "daemon/worker/ir/link/names.h"
#include "daemon/worker/ir/link/split.h"
#include "daemon/worker/ir/nvptx.h"
#include "daemon/worker/ir/rewrite/intrinsic_to_asm.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/ir/write/print.h"
#include "daemon/worker/ir/write/write.h"
#include "daemon/worker/steps/steps.h"

static bool module_flushes_denormals(Unit *unit) {
    bool any = false;

    function_foreach (function, unit->module) {
        const char *mode = denormal_mode(unit, function);

        if (LLVMIsDeclaration(function) || startswith(mode, "dynamic"))
            continue;
        if (!startswith(mode, "preserve-sign"))
            return false;
        any = true;
    }
    return any;
}

static bool has_option(const Job *job, const char *prefix) {
    array_foreach (option, &job->spec.nvvm_options)
        if (startswith(*option + strspn(*option, "-"), prefix))
            return true;
    return false;
}

/* libNVVM's old reader flushes denormals in all functions or in none, as an option says. */
static void choose_denormal_mode(Unit *unit) {
    Job *job = unit->job;

    if (unit->backend != BACKEND_NVVM || unit->arch.number >= MODERN_READER_ARCH || job->spec.lto ||
        has_option(job, "ftz") || !module_flushes_denormals(unit))
        return;
    job->result.flushes_denormals = unit->differs = true;
}

static int build_module(Unit *unit) {
    Origins origins = {0};
    int r = link_inputs(unit, &origins);

    if (r >= 0)
        r = resolve_aliases(unit);
    if (r >= 0)
        r = symbols_prune(unit);
    if (r < 0)
        return r;
    choose_denormal_mode(unit);
    r = rewrite_unit(unit);
    if (r < 0)
        return r;
    unit->differs |= r > 0;
    if (link_check(unit, &origins) < 0)
        return -EINVAL;
    disguise_clashing_names(unit);
    return 0;
}

/* The parts of a library, of debug info or of module-level PTX could not be joined again. */
static bool can_split(const Unit *unit) {
    size_t assembly_size;

    LLVMGetModuleInlineAsm(unit->module, &assembly_size);
    return !is_library(unit) && !wants_full_debug(unit) && !assembly_size;
}

/* The order in which the source defines things leaves no trace. */
static int split(Unit *unit, Values roots, ValueLists *parts) {
    symbols_sort(roots);
    if (group_roots(unit, roots, parts) < 0)
        return -EINVAL;
    *parts = bundle_groups(unit, *parts, PART_COST, 0);
    return 0;
}

/* Each text is followed by its legend, if any part needs one. */
static void add_parts(Job *job, BytesList texts, BytesList legends) {
    array_foreach (legend, &legends)
        job->result.has_legends |= legend->size > 0;
    for (size_t i = 0; i < texts.count; i++) {
        *array_push(&job->arena, &job->outputs) = texts.items[i];
        if (job->result.has_legends && i < legends.count)
            job_add_output(job, legends.items[i]);
    }
}

static int write_for_libnvvm(Unit *unit) {
    Job *job = unit->job;
    Values roots = symbols_roots(unit);
    ValueLists parts = {.items = &roots, .count = 1};
    BytesList texts = {0}, legends = {0};
    LLVMValueRef culprit;

    if (intrinsics_to_asm(unit) < 0)
        return -EINVAL;
    /* Again, for the operands of that PTX and for what could have passed. */
    rewrite_to_core(unit, true);

    bool is_split = job->spec.split && can_split(unit);

    if (is_split && split(unit, roots, &parts) < 0)
        return -EINVAL;

    const char *refusal = write_parts(unit, &parts, &texts, is_split ? &legends : NULL, &culprit);

    if (!refusal) {
        add_parts(job, texts, legends);
        return 0;
    }
    refusal = arena_printf(unit->arena, "libNVVM cannot take %s", refusal);
    if (job->spec.backend == BACKEND_NVVM)
        return unit_fail(unit, culprit, "%s at %s", refusal, unit->arch.name);
    job->result.backend_reason = refusal;
    return 0;
}

static int prepare_for(Job *job, Backend backend) {
    _cleanup_(unit_deinit) Unit unit;

    unit_init(&unit, job);
    unit.backend = job->result.backend = backend;
    unit.differs = backend == BACKEND_LLVM || job->spec.split || job->spec.keep.count;

    int r = build_module(&unit);

    if (r < 0)
        return r;
    if (!unit.differs)
        job->result.unchanged = true;
    else if (backend == BACKEND_NVVM)
        return write_for_libnvvm(&unit);
    else
        *array_push(&job->arena, &job->outputs) = print_for_llvm(&unit);
    return 0;
}

static int prepare(Job *job) {
    if (job->spec.backend == BACKEND_LLVM)
        return prepare_for(job, BACKEND_LLVM);

    int r = prepare_for(job, BACKEND_NVVM);

    if (r < 0 || !job->result.backend_reason)
        return r;
    job->result =
        (JobResult){.status = job->result.status, .backend_reason = job->result.backend_reason};
    buffer_truncate(&job->log, 0);
    return prepare_for(job, BACKEND_LLVM);
}

int step_prepare(Job *job) {
    return nvptx_guard(job, prepare);
}
